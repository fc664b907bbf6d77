/** The text of one of Hadoop's files of settings. */
export function siteXml(settings) {
  const properties = Object.entries(settings).map(
    ([name, value]) => `  <property>\n    <name>${name}</name>\n    <value>${value}</value>\n  </property>\n`,
  );
  return `<?xml version="1.0"?>\n<configuration>\n${properties.join('')}</configuration>\n`;
}
