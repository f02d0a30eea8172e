tracer_script = meson.current_source_dir() / 'libweft-tracer.map'
tracer = both_libraries(
  'weft-tracer',
  files(
    'clock.c',
    'declare.c',
    'drain.c',
    'folder.c',
    'lock.c',
    'metadata.c',
    'printf.c',
    'process.c',
    'session.c',
    'text.c',
    'writer.c',
  ),
  tracer_shared_sources,
  include_directories: [public_headers, '../src'],
  dependencies: dependency('threads'),
  # Its thread and its rings outlive the plugin that brought it in. Binding a symbol late takes
  # more stack than a signal handler may have.
  link_args: ['-Wl,--version-script=' + tracer_script, '-Wl,-z,nodelete', '-Wl,-z,now'],
  link_depends: tracer_script,
  version: '1.0.0',
  install: true,
)
tracer_functions = both_libraries(
  'weft-tracer-functions',
  'functions.c',
  include_directories: public_headers,
  link_with: tracer.get_shared_lib(),
  version: '1.0.0',
  install: true,
)
tracer_user = declare_dependency(link_with: tracer, include_directories: public_headers)
products += [tracer.get_shared_lib(), tracer.get_static_lib()]
products += [tracer_functions.get_shared_lib(), tracer_functions.get_static_lib()]

import('pkgconfig').generate(
  name: 'weft-tracer',
  description: 'Trace your own program',
  libraries: ['-L${libdir}', '-lweft-tracer'],
  libraries_private: '-pthread',
)
import('pkgconfig').generate(
  name: 'weft-tracer-functions',
  description: 'Trace every function of your own program',
  libraries: ['-L${libdir}', '-lweft-tracer-functions'],
  requires: 'weft-tracer',
  extra_cflags: '-finstrument-functions',
)
executable('example-shop', '../examples/shop.c', dependencies: tracer_user)
