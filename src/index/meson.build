sources += files(
  'block_file.c',
  'cache.c',
  'catalog.c',
  'density.c',
  'index.c',
  'indexer.c',
  'interval_tree.c',
)
