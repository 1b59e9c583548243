/* Workloads of features.lua, workloads.lua and gameplay.lua, through the C and C++ interfaces.
 *   bench_calls NAME SIZE      plays $BENCH_FRAMES frames between two calls of clock, and prints the units */
#include <corort/corort.hpp>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <vector>

namespace rt = corortxx;

static rt::task<> wait_once() {
    co_await rt::next_frame;
}

static rt::task<> sleep_for_ever() {
    for (;;) co_await rt::seconds(1);
}

static rt::task<> hear(rt::signal &signal) {
    for (;;) co_await signal;
}

static rt::task<> race_against(rt::signal &signal) {
    for (;;) co_await rt::race(sleep_for_ever(), signal);
}

static void check(corort_status status) {
    if (status != CORORT_OK) throw std::runtime_error(corort_status_text(status));
}

struct scene {
    std::vector<float> values;
    std::vector<rt::signal> signals;
    rt::runtime game;
};

/* Returns a function that does the unit of work with a given number. */
static std::function<void(size_t)> set_up(scene &scene, std::string_view name, size_t size) {
    corort *game = scene.game.get();
    corort_id id = 0;
    if (name == "after")
        return [=](size_t) {
            check(corort_after(
                game, 0.01, [](void *, corort *) {}, nullptr, nullptr));
        };
    if (name == "connections") {
        check(corort_create_signal(game, nullptr, &id));
        for (size_t i = 0; i < size; i++)
            check(corort_connect(
                game, id, [](void *, corort *, const corort_value *, size_t) {}, nullptr, nullptr));
        return [=, one = corort_integer(1)](size_t i) {
            if (i == 0) check(corort_fire_values(game, id, &one, 1));
        };
    }
    if (name == "channel") {
        check(corort_create_channel(game, 0, nullptr, &id));
        return [=](size_t) {
            bool sent = false;
            corort_value value = corort_integer(1);
            check(corort_send(game, id, value, &sent));
            check(corort_receive(game, id, &value));
        };
    }
    if (name == "scopes")
        return [=](size_t) mutable {
            check(corort_create_scope(game, nullptr, &id));
            check(corort_kill(game, id));
        };
    if (name == "short_tweens") {
        scene.values.resize(size);
        return [=, &scene](size_t i) {
            check(corort_tween_float(game, &scene.values[i], 1, 0.01, nullptr, nullptr, nullptr));
        };
    }
    if (name == "spawn") return [&](size_t) { scene.game.spawn(wait_once()); };
    if (name != "signals" && name != "races") throw std::runtime_error("there is no such workload");
    for (size_t i = 0; i < size; i++) scene.signals.push_back(scene.game.signal());
    for (rt::signal &signal : scene.signals)
        scene.game.spawn(name == "races" ? race_against(signal) : hear(signal));
    return [&](size_t i) { scene.signals[i].fire(); };
}

int main(int count, char **words) try {
    const char *setting = std::getenv("BENCH_FRAMES");
    if (count != 3 || !setting) return EXIT_FAILURE;
    size_t size = std::strtoul(words[2], nullptr, 10), frames = std::strtoul(setting, nullptr, 10);
    scene scene;
    auto act = set_up(scene, words[1], size);
    auto play = [&](size_t times) {
        for (size_t frame = 0; frame < times; frame++) {
            for (size_t i = 0; i < size; i++) act(i);
            scene.game.step(1.0 / 60);
        }
        (void)std::clock();
    };
    play(3);
    play(frames);
    std::printf("%zu\n", size * frames);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
