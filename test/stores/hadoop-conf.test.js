import { expect, test, vi } from 'vitest';
import { listFiles } from '../../dist/io/listing.js';
import { readNameNodes } from '../../dist/stores/hadoop-conf.js';
import { siteXml } from '../support/hadoop-conf.js';
import { folder } from '../support/helpers.js';

const variable = (name) => `\${${name}}`;

test('nameservices are found through variables, includes and final values', () => {
  vi.stubEnv('SECOND_HOST', 'b.example');
  const table = readNameNodes(
    folder({
      'core-site.xml': `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
        <!-- <property><name>fs.defaultFS</name><value>hdfs://commented</value></property> -->
        <property><name>fs.defaultFS</name><value> hdfs://Main_1/ </value><final>true</final></property>
        <property name="domain" value="example"/>
        <xi:include href="more/other.xml"/>
        <xi:include href="absent.xml"><xi:fallback/></xi:include>
      </configuration>`,
      'more/other.xml': siteXml({ 'dfs.namenode.rpc-address.other': 'c.example:9000' }),
      'hdfs-site.xml': siteXml({
        'fs.defaultFS': 'hdfs://other',
        'dfs.nameservices': 'Main_1,\n other',
        'dfs.ha.namenodes.Main_1': 'x, y',
        'dfs.namenode.rpc-address.Main_1.x': `a.${variable('domain')}:8020`,
        'dfs.namenode.http-address.Main_1.x': '0.0.0.0:50070',
        'dfs.namenode.rpc-address.Main_1.y': `${variable('env.SECOND_HOST')}:8020`,
      }),
    }),
  );
  const [a, b] = ['http://a.example:50070', 'http://b.example:9870'];
  expect(table).toMatchObject({
    'hdfs://main_1': [a, b],
    'hdfs://': [a, b],
    'webhdfs://main_1': [a, b],
    'swebhdfs://main_1': ['https://a.example:9871', 'https://b.example:9871'],
    'hdfs://b.example:8020': [b, a],
    'hdfs://b.example': [b, a],
    'webhdfs://b.example:9870': [b, a],
    'hdfs://other': ['http://c.example:9870'],
    'hdfs://c.example:9000': ['http://c.example:9870'],
  });
});

test('one NameNode needs only fs.defaultFS, and the policy chooses HTTPS', () => {
  const core = siteXml({ 'fs.defaultFS': 'hdfs://nn.example:9000' });
  const secure = siteXml({ 'dfs.http.policy': 'HTTPS_ONLY', 'dfs.namenode.https-address': '0.0.0.0:50470' });
  const originsOf = (files) => readNameNodes(folder(files))['hdfs://nn.example:9000'];
  expect(originsOf({ 'core-site.xml': core })).toEqual(['http://nn.example:9870']);
  expect(originsOf({ 'core-site.xml': core, 'hdfs-site.xml': secure })).toEqual(['https://nn.example:50470']);
});

test.each([
  [{}, /none were found\. Set HADOOP_CONF_DIR.*webhdfs:\/\/host:9870/],
  [{ 'core-site.xml': siteXml({ 'fs.defaultFS': 'hdfs://127.0.0.1:1' }) }, /they name only hdfs:\/\/127\.0\.0\.1:1\./],
  [
    { 'hdfs-site.xml': '<configuration><property></configuration>' },
    /Cannot read Hadoop's settings in .*hdfs-site\.xml/,
  ],
  [{ 'hdfs-site.xml': '<configuration><include href="hdfs-site.xml"/></configuration>' }, /it includes itself/],
])('a name that the settings do not give is refused, and no address is guessed: %#', async (files, message) => {
  vi.stubEnv('HADOOP_CONF_DIR', folder(files));
  await expect(listFiles(['hdfs://unknown/x'], '/')).rejects.toThrow(message);
});
