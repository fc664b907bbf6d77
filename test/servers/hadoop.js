// Hadoop's real HttpFS gateway, and a real pair of NameNodes.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { siteXml } from '../support/hadoop-conf.js';
import { freePort, JAVA, jarsOf, PATIENT, serve, serveHadoop } from './servers.js';

/** A gateway in front of what `startHdfs` gave. */
export async function startHttpFs({ rpcPort }) {
  const [jars, port] = [jarsOf('httpfs', 'httpfs.xml'), await freePort()];
  const output = serve((data) => {
    writeFileSync(join(data, 'core-site.xml'), siteXml({ 'fs.defaultFS': `hdfs://127.0.0.1:${rpcPort}` }));
    writeFileSync(join(data, 'hdfs-site.xml'), siteXml({ 'dfs.replication': 1 }));
    writeFileSync(join(data, 'httpfs-signature.secret'), 'a secret for tests');
    writeFileSync(
      join(data, 'httpfs-site.xml'),
      siteXml({ 'httpfs.http.hostname': '127.0.0.1', 'httpfs.http.port': port }),
    );
    const folders = ['home', 'config', 'log', 'temp'].map((name) => `-Dhttpfs.${name}.dir=${data}`);
    return [...JAVA, ...folders, '-cp', `${data}:${jars}/*`, 'org.apache.hadoop.fs.http.server.HttpFSServerWebServer'];
  });
  const status = () => fetch(`http://127.0.0.1:${port}/webhdfs/v1/?op=GETFILESTATUS&user.name=test`);
  await vi.waitUntil(async () => output.hasEnded || (await status().catch(() => {}))?.ok, PATIENT);
  if (output.hasEnded) throw new Error(output.text);
  return { root: `webhdfs://127.0.0.1:${port}`, port };
}

/** The nameservice `pair`, whose second NameNode is active. `conf` has the files that a client of it is given. */
export async function startHdfsPair() {
  const nodes = [];
  for (const id of ['nn0', 'nn1']) nodes.push({ id, rpcPort: await freePort(), httpPort: await freePort() });
  const { output } = await serveHadoop(
    'HdfsPair.java',
    ...nodes.flatMap(({ rpcPort, httpPort }) => [rpcPort, httpPort]),
  );
  const addresses = nodes.flatMap(({ id, rpcPort, httpPort }) => [
    [`dfs.namenode.rpc-address.pair.${id}`, `127.0.0.1:${rpcPort}`],
    [`dfs.namenode.http-address.pair.${id}`, `127.0.0.1:${httpPort}`],
  ]);
  const conf = {
    'core-site.xml': siteXml({ 'fs.defaultFS': 'hdfs://pair' }),
    'hdfs-site.xml': siteXml({
      'dfs.nameservices': 'pair',
      'dfs.ha.namenodes.pair': 'nn0,nn1',
      ...Object.fromEntries(addresses),
    }),
  };
  let count = 0;
  const command = async (line) => {
    output.child.stdin.write(`${line}\n`);
    count++;
    await expect.poll(() => output.text, PATIENT).toContain(`done ${count}\n`);
  };
  return { nodes, conf, command };
}
