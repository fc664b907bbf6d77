// Reads the region from AWS's shared files. Left to find it, the SDK goes on to ask the instance metadata address.
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

function regionIn(file: string, sections: string[]): string | undefined {
  let text: string;
  try {
    text = readFileSync(file.replace(/^~(?=\/)/, homedir), 'utf8');
  } catch {
    return undefined;
  }
  let section = '';
  for (const line of text.split('\n')) {
    section = /^\s*\[(.*?)\]/.exec(line)?.[1].replace(/["']/g, '').trim().replace(/\s+/, ' ') ?? section;
    const region = /^\s*region\s*=\s*([\w-]+)/.exec(line)?.[1];
    if (region !== undefined && sections.includes(section)) return region;
  }
  return undefined;
}

/** As in the SDK, the file of credentials wins. */
export function regionOfProfile(given: string | undefined): string | undefined {
  const { AWS_SHARED_CREDENTIALS_FILE: credentials, AWS_CONFIG_FILE: config } = process.env;
  const profile = given || 'default';
  return (
    regionIn(credentials || join(homedir(), '.aws/credentials'), [profile]) ??
    regionIn(config || join(homedir(), '.aws/config'), [
      `profile ${profile}`,
      ...(profile === 'default' ? [profile] : []),
    ])
  );
}
