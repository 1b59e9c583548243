// A consumer in C++. It uses the parts of the header that differ between the languages.
#include <corort/corort.h>

#include <cstdio>
#include <lua.hpp>

static int ask(lua_State *L) {
    corort_value answer{};
    answer.type = CORORT_INTEGER;
    answer.as.integer = 42;
    corort_promise_resolve(corort_push_promise(L), &answer, 1);
    return 1;
}

int main() {
    corort_config config = CORORT_INIT(corort_config);
    corort *rt = nullptr;
    if (corort_create(&config, &rt) != CORORT_OK) return 1;
    lua_register(corort_lua(rt), "ask", ask);
    if (corort_spawn_string(rt, "print('answer ' .. coroutine.yield(ask()))", "game", nullptr) != CORORT_OK)
        std::fputs(corort_last_error(rt), stderr);
    while (corort_has_work(rt)) corort_step(rt, 1.0 / 60);
    return corort_destroy(rt) == CORORT_OK ? 0 : 1;
}
