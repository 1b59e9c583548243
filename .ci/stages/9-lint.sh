# shellcheck shell=bash

stage lint sdl2 physfs box2d clang clang-format clang-tidy luacheck shellcheck
stage_lint() { scripts/lint.sh; }
