/* corort for C++20: tasks are coroutines, and destructors are their cleanups. This is a header-only layer
 * over the C API.
 *
 *     namespace rt = corortxx;
 *
 *     rt::task<int> fade(float &alpha) {
 *         co_await rt::seconds(0.5);
 *         co_await rt::tween(alpha, 1.0f, 0.25);
 *         co_return 42;
 *     }
 *
 *     rt::runtime game;
 *     rt::scope level = game.scope("level");
 *     level.spawn(fade(alpha));
 *     while (game.has_work()) game.step(1.0 / 60);
 *
 * These rules hold for the whole C++ API:
 * - A task, like anything else that can be awaited, does nothing until it is awaited or spawned.
 * - A call that cannot be done throws corortxx::error. In a build without exceptions it returns false or an
 *   empty handle, with the reason in runtime::last_error(), and an error in a co_await fails the task.
 * - As in Lua, it is not an error to use what has ended, and what is started in a dead scope is born
 *   cancelled.
 * - An exception that is not caught in a task or a callback fails it, and is reported as a Lua error is. */
#ifndef CORORT_CORORT_HPP
#define CORORT_CORORT_HPP

#include "cpp/binding.hpp"
#include "cpp/combinators.hpp"
#include "cpp/runtime.hpp"
#include "cpp/work.hpp"

#endif
