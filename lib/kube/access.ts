import type { V1SubjectAccessReviewSpec } from '@kubernetes/client-node';
import * as z from 'zod';
import type { Connection } from './connection.ts';
import { decodeReply } from './decode.ts';
import { groupOf, type Resource } from './resources.ts';

export interface Attributes {
  group: string;
  /** As a role spells it: `pods`, or `pods/status`. */
  resource: string;
  verb: string;
  namespace?: string;
  /** One object, where a role names it. */
  name?: string;
}

const versionSchema = z.object({ gitVersion: z.string() });
const identitySchema = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });
const decisionSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Asks a cluster about ourselves. Reviews are sent as creates, but the server stores nothing. */
export class AccessReviewer {
  constructor(
    private readonly connection: Connection,
    private readonly signal: AbortSignal,
  ) {}

  version(): Promise<string> {
    return this.ask(
      'read the version',
      '/version',
      undefined,
      versionSchema.transform(({ gitVersion }) => gitVersion),
    );
  }

  async username(): Promise<string> {
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
    return (await this.ask('ask who we are', path, {}, identitySchema)).status.userInfo.username;
  }

  /** For ourselves, or for `user`, which takes the right to create SubjectAccessReviews. */
  async isAllowed(
    { group, resource: path, verb, namespace, name }: Attributes,
    user: string | undefined,
  ): Promise<boolean> {
    const [resource, subresource] = path.split('/');
    const reviews = `/apis/authorization.k8s.io/v1/${user ? '' : 'self'}subjectaccessreviews`;
    const subject = user ? { user, groups: ['system:authenticated'] } : {};
    const spec: V1SubjectAccessReviewSpec = {
      ...subject,
      resourceAttributes: { group, resource, subresource, verb, namespace, name },
    };
    return (await this.ask('review a permission', reviews, { spec }, decisionSchema)).status.allowed;
  }

  mayList(resource: Resource, namespace: string | undefined): Promise<boolean> {
    return this.isAllowed({ group: groupOf(resource), resource: resource.plural, verb: 'list', namespace }, undefined);
  }

  private async ask<T>(what: string, path: string, body: object | undefined, schema: z.ZodType<T>): Promise<T> {
    const reply = await this.connection.send({ what, path, body, method: body ? 'POST' : 'GET', signal: this.signal });
    return decodeReply(what, reply, schema);
  }
}
