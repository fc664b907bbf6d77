/** Where one of the test's own servers listens. A missing port is an error, so that no client uses its default. */
export function addressOf(server: 'HTTP' | 'POSTGRES' | 'REDIS') {
  const port = Number(process.env[`TEST_${server}_PORT`]);
  if (!port) throw new Error(`Set TEST_${server}_PORT`);
  return { host: '127.0.0.1', port };
}

export function httpOrigin() {
  const { host, port } = addressOf('HTTP');
  return `http://${host}:${port}`;
}
