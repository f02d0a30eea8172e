sources += files(
  'json.c',
  'json_types.c',
  'load.c',
  'metadata.c',
  'tsdl.c',
  'tsdl_lexer.c',
  'tsdl_types.c',
  'tsdl_values.c',
  'types.c',
)
