// The ways that a whole file of text may be compressed, known by the end of its name.

export type Compression = 'gzip' | 'zstd' | 'bzip2' | 'xz' | 'lz4';

const EXTENSIONS: Map<string, Compression> = new Map([
  ['gz', 'gzip'],
  ['tgz', 'gzip'],
  ['zst', 'zstd'],
  ['zstd', 'zstd'],
  ['bz2', 'bzip2'],
  ['xz', 'xz'],
  ['lz4', 'lz4'],
]);

export function compressionOf(path: string): Compression | undefined {
  return EXTENSIONS.get(path.slice(path.lastIndexOf('.') + 1).toLowerCase());
}
