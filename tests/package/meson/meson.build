# A parent that builds corort as a subproject. The meson stage of CI copies it, with its sources and corort's.
project('game', 'c', default_options: ['c_std=c99', 'warning_level=2', 'werror=true'])

if import('fs').is_dir('lua')
  sources = run_command('find', 'lua', '-name', '*.c', '!', '-name', 'lua.c', '!', '-name', 'luac.c', check: true)
  game_lua = static_library('game_lua', sources.stdout().split(), override_options: ['werror=false'])
  meson.override_dependency('lua', declare_dependency(link_with: game_lua, include_directories: 'lua'))

  corort = subproject('corort').get_variable('corort_dep')
  executable('core_test', 'parts_test.c', dependencies: corort,
    c_args: ['-DCORORT_WITH_INPUT=0', '-DCORORT_WITH_RELOAD=0', '-DCORORT_WITH_SAVES=0', '-DCORORT_WITH_REWIND=0'])
else
  executable('game', 'game.c', dependencies: dependency('corort', version: '>=0.2', fallback: 'corort'))
endif
