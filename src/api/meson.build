# These define the functions of include/weft.
public_sources = files('cursor.c', 'event.c', 'fetch.c', 'timeline.c')
sources += files('answer.c', 'inputs.c', 'locator.c', 'output.c')
version_script = meson.current_source_dir() / 'libweft.map'
