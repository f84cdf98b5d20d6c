import { generate } from 'selfsigned';

export type Certificate = { cert: string; private: string };

const LOOPBACK = { type: 7, ip: '127.0.0.1' };

export const AUTHORITY = [{ name: 'basicConstraints', cA: true }];
export const FOR_LOOPBACK = [{ name: 'subjectAltName', altNames: [LOOPBACK] }];

/** An elliptic curve's keys are made, and sign a handshake, in a fraction of the time that RSA's take. */
export function issue(name: string, extensions, signer?: Certificate): Promise<Certificate> {
  const ca = signer && { cert: signer.cert, key: signer.private };
  return generate([{ name: 'commonName', value: name }], { keyType: 'ec', algorithm: 'sha256', extensions, ca });
}

/** As kube-apiserver makes for itself: a certificate followed by its authority's, and a key. */
export async function issueForLoopback() {
  const authority = await issue('authority', AUTHORITY);
  const hosts = ['localhost', 'kubernetes'].map((value) => ({ type: 2, value }));
  const server = await issue('server', [{ name: 'subjectAltName', altNames: [LOOPBACK, ...hosts] }], authority);
  return { cert: `${server.cert}\n${authority.cert}\n`, key: server.private };
}
