import * as z from 'zod';
import type { AccessReviewer } from '../kube/access.ts';
import { BUILT_IN_KINDS } from '../kube/built-in-kinds.ts';
import type { Reader } from '../kube/reader.ts';
import type { Resource } from '../kube/resources.ts';
import { labelSelectorSchema, selects } from '../kube/selectors.ts';
import type { Saved } from '../store/backups.ts';

/** These adopt any pod that has no owner and that their selector matches. */
const ADOPTERS: readonly Resource[] = BUILT_IN_KINDS.filter(({ kind }) =>
  ['Job', 'ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet'].includes(kind),
);

/** A ReplicationController's selector is a plain map of labels. */
const plainSelectorSchema = z
  .record(z.string(), z.string())
  .transform((matchLabels) => labelSelectorSchema.parse({ matchLabels }));

const adopterSchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({ selector: z.union([plainSelectorSchema, labelSelectorSchema]) }),
});

interface Adopter {
  kind: string;
  name: string;
  selector: z.output<typeof labelSelectorSchema>;
}

/** Decides on the finished pods of one batch. It asks about each namespace once. */
export class FinishedPods {
  private readonly rights = new Map<string | undefined, Promise<boolean>>();
  private readonly adopters = new Map<string | undefined, Promise<Adopter[]>>();

  constructor(
    private readonly reader: Reader,
    private readonly reviewer: AccessReviewer,
  ) {}

  /** Why one had better stay gone, if so. It is only a record, and worth no harm to what runs. */
  async reasonToLeave({ object: { metadata } }: Saved): Promise<string | undefined> {
    const { namespace, labels = {} } = metadata;
    if (!(await this.mayPatchStatusIn(namespace)))
      return 'It had finished, and only someone who may patch pods/status can bring it back so.';
    const adopter = (await this.adoptersIn(namespace)).find(({ selector }) => selects(selector, labels));
    return adopter && `It had finished, and the ${adopter.kind} ${adopter.name} would count it as its own.`;
  }

  private mayPatchStatusIn(namespace: string | undefined): Promise<boolean> {
    const attributes = { group: '', resource: 'pods/status', verb: 'patch', namespace };
    const answer = this.rights.get(namespace) ?? this.reviewer.isAllowed(attributes, undefined);
    this.rights.set(namespace, answer);
    return answer;
  }

  private adoptersIn(namespace: string | undefined): Promise<Adopter[]> {
    const list = async (resource: Resource): Promise<Adopter[]> =>
      (await this.reader.list(resource, adopterSchema, { namespace })).map(({ metadata, spec }) => ({
        kind: resource.kind,
        name: metadata.name,
        selector: spec.selector,
      }));
    const listing = this.adopters.get(namespace) ?? Promise.all(ADOPTERS.map(list)).then((lists) => lists.flat());
    this.adopters.set(namespace, listing);
    return listing;
  }
}
