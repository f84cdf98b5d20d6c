/** As etcd's JSON gateway gives it: keys and values in base64. */
interface Entry {
  key: string;
  value: string;
}

const LARGEST_TRANSACTION = 128;

/** Remembers what etcd holds under a prefix. The function that it returns puts back just that. */
export async function snapshot(etcd: string, prefix: string) {
  async function call(method: string, body: object) {
    const reply = await fetch(`${etcd}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(body) });
    if (!reply.ok) throw new Error(`etcd refused a ${method}: ${await reply.text()}`);
    return reply.json();
  }
  const range = { key: btoa(prefix), range_end: btoa(`${prefix}\xff`) };
  const keys = async (filter = {}) => {
    const { kvs = [] } = await call('range', { ...range, ...filter, keys_only: true });
    return new Set<string>(kvs.map(({ key }: Entry) => key));
  };

  const { header, kvs } = await call('range', range);
  const saved = new Map<string, string>(kvs.map(({ key, value }: Entry) => [key, value]));

  return async function restore() {
    const [present, untouched] = [await keys(), await keys({ max_mod_revision: header.revision })];
    const changes = [
      ...[...present].filter((key) => !saved.has(key)).map((key) => ({ request_delete_range: { key } })),
      ...[...saved].filter(([key]) => !untouched.has(key)).map(([key, value]) => ({ request_put: { key, value } })),
    ];
    while (changes.length > 0) await call('txn', { success: changes.splice(0, LARGEST_TRANSACTION) });
  };
}
