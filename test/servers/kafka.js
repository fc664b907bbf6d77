// Kafka: one broker that is its own controller, or a controller and two brokers that tests stop and start.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Admin } from '@platformatic/kafka';
import { afterAll, vi } from 'vitest';
import { freePort, jarsOf, PATIENT, run } from './servers.js';

const javaArgs = () => ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-cp', `${jarsOf('kafka', 'kafka.xml')}/*`];
const java = (...args) => promisify(execFile)('java', [...javaArgs(), ...args]);
const freeAddress = async () => `127.0.0.1:${await freePort()}`;

/** Runs Produce.java, which writes with Kafka's own producer. */
export const produceWithJava = (...args) => java(join(import.meta.dirname, 'Produce.java'), ...args);

async function startNode(controller, own) {
  const data = mkdtempSync(join(tmpdir(), 'fs-server-'));
  const [file, logs] = [join(data, 'server.properties'), join(data, 'logs')];
  const settings = {
    'controller.quorum.voters': `0@${controller}`,
    'controller.listener.names': 'CONTROLLER',
    'log.dirs': logs,
    'auto.create.topics.enable': false,
    'auto.leader.rebalance.enable': false,
    'broker.heartbeat.interval.ms': 500,
    'broker.session.timeout.ms': 4000,
    // Some tests write messages with old timestamps.
    'log.retention.ms': -1,
    'log.cleaner.backoff.ms': 200,
    'log.cleaner.dedupe.buffer.size': 2 ** 22,
    'group.initial.rebalance.delay.ms': 0,
    'offsets.topic.num.partitions': 1,
    'offsets.topic.replication.factor': 1,
    'transaction.state.log.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    ...own,
  };
  writeFileSync(
    file,
    Object.entries(settings)
      .map((entry) => entry.join('='))
      .join('\n'),
  );
  let child;
  const node = {
    logs,
    start() {
      // A file whose set-up fails runs no hooks.
      const args = ['--pdeathsig', 'KILL', 'java', ...javaArgs(), 'kafka.Kafka', file];
      child ??= spawn('setpriv', args, { cwd: data, stdio: 'ignore' });
    },
    signal: (name) => child?.kill(name),
    async stop(signal = 'SIGKILL') {
      if (child?.kill(signal)) await once(child, 'close');
      child = undefined;
    },
  };
  afterAll(() => node.stop().then(() => rmSync(data, { recursive: true, force: true })));
  await java('kafka.tools.StorageTool', 'format', '-t', 'firesteel-tests-000000', '-c', file);
  node.start();
  return node;
}

async function connect(addresses) {
  const client = { clientId: 'test', bootstrapBrokers: addresses };
  const admin = new Admin({ ...client, retries: 0 });
  await vi.waitUntil(
    () =>
      admin.metadata({ topics: [], forceUpdate: true }).then(
        ({ brokers: { size } }) => size === addresses.length,
        () => false,
      ),
    PATIENT,
  );
  afterAll(() => admin.close());
  return { brokers: addresses.join(), client, admin };
}

/** Settings for a listener that needs TLS and a password, and the options that reach it. */
async function securedListener() {
  const [brokers, password] = [`localhost:${await freePort()}`, 'test-secret'];
  const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=localhost', '-keyout', '-'];
  const [key, ca] = run('openssl', ...request).split(/(?=-----BEGIN CERTIFICATE)/);
  const oneLine = (pem) => pem.replaceAll('\n', ' ');
  const settings = {
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.key': oneLine(key),
    'ssl.keystore.certificate.chain': oneLine(ca),
    'sasl.enabled.mechanisms': 'PLAIN',
    'listener.name.sasl_ssl.plain.sasl.jaas.config': `org.apache.kafka.common.security.plain.PlainLoginModule required user_test="${password}";`,
  };
  return { settings, options: { brokers, tls: { ca }, sasl: { mechanism: 'PLAIN', username: 'test', password } } };
}

export async function startKafka() {
  const [address, controller] = [await freeAddress(), await freeAddress()];
  const secured = await securedListener();
  const { logs } = await startNode(controller, {
    ...secured.settings,
    'process.roles': 'broker,controller',
    'node.id': 0,
    listeners: `PLAINTEXT://${address},SASL_SSL://${secured.options.brokers},CONTROLLER://${controller}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT',
  });
  return { ...(await connect([address])), logs, secured: secured.options };
}

/** `nodes` has the brokers by their ids, which are 1 and 2. */
export async function startTwoBrokers() {
  const [controller, nodes] = [await freeAddress(), {}];
  await startNode(controller, { 'process.roles': 'controller', 'node.id': 0, listeners: `CONTROLLER://${controller}` });
  for (const id of [1, 2]) {
    const address = await freeAddress();
    const settings = { 'process.roles': 'broker', 'node.id': id, listeners: `PLAINTEXT://${address}` };
    nodes[id] = { ...(await startNode(controller, { ...settings, 'offsets.topic.replication.factor': 2 })), address };
  }
  return { ...(await connect([nodes[1].address, nodes[2].address])), nodes };
}
