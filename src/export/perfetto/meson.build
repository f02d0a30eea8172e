messages = custom_target(
  input: 'messages.proto',
  output: ['messages.pb-c.c', 'messages.pb-c.h'],
  command: [find_program('protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
sources += [messages, files('perfetto.c', 'schedule.c', 'stream.c', 'tracks.c')]
