// Every entry point loads this first. Executors start from firesteel's own files, which a bundle does not have.
if (typeof __filename !== 'string' || !__filename.endsWith('unbundled.cjs')) {
  const message =
    'firesteel cannot run from inside a bundle, because its executors start from its own files. Mark it external: ' +
    "with `--packages=external` or `--external:firesteel` for esbuild, or `externals: { firesteel: 'commonjs firesteel' }` for webpack.";
  throw Object.assign(new Error(message), { name: 'FiresteelError', code: 'CANNOT_SHIP' });
}
