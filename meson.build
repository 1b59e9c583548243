# The library alone, for a game that takes corort as a Meson subproject. CMake builds everything else.
project('corort', 'c', meson_version: '>=0.60')

# The public header is the one place that states the version.
version = import('fs').read('include/corort/corort.h').split('#define CORORT_VERSION "')[1].split('"')[0]

# A dependency that the parent has overridden or found, under any of these names, comes before the system's. No version
# is asked for, because a parent's own Lua has the version of the parent.
lua = dependency('lua5.4', 'lua-5.4', 'lua54', 'lua5.5', 'lua-5.5', 'lua55', 'lua')
dependencies = [lua, meson.get_compiler('c').find_library('m', required: false)]

flags = []
if get_option('threads')
  dependencies += [dependency('libuv'), dependency('threads')]
else
  flags += '-DCORORT_NO_THREADS'
endif
foreach part : ['input', 'reload', 'saves', 'rewind']
  flags += '-DCORORT_WITH_@0@=@1@'.format(part.to_upper(), get_option(part).to_int())
endforeach
# Meson leaves assertions on even in a release build, and corort's are slow.
if get_option('optimization') not in ['0', 'g']
  flags += '-DNDEBUG'
endif

# The generator finds the sources itself, so there is no list to keep here.
interpreter = find_program('lua5.4', 'lua-5.4', 'lua54', 'lua5.5', 'lua55', 'lua', native: true)
source = custom_target('corort.c',
  input: 'scripts/packaging/amalgamate.lua',
  output: 'corort.c',
  depfile: 'corort.c.d',
  command: [interpreter, '@INPUT@', '@OUTDIR@', meson.current_source_dir(), '@DEPFILE@'])

corort = static_library('corort', source,
  c_args: flags,
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
  override_options: ['c_std=c11'])

corort_dep = declare_dependency(link_with: corort, include_directories: 'include', dependencies: lua, version: version)
meson.override_dependency('corort', corort_dep)
