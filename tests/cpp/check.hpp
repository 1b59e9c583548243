/* What the C++ tests share. They are one plain program, so that any compiler and flags can build them. */
#ifndef CORORT_TESTS_CHECK_HPP
#define CORORT_TESTS_CHECK_HPP

#include <corort/corort.hpp>

#include <cstdio>
#include <cstdlib>

/* The header above is held to these warnings, even where a test instantiates its templates. The tests are
 * not: a lambda that is a coroutine must not capture, so it takes parameters of the same names. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wshadow-all"
#elif defined(__GNUC__)
#pragma GCC diagnostic ignored "-Wshadow"
#endif

namespace rt = corortxx;

constexpr double FRAME = 1.0 / 60;

/* A runtime whose reports are kept. A test fails if it leaves one unchecked. */
struct stage {
    std::string notes, reports;
    rt::runtime game;

    explicit stage(corort_config config = CORORT_INIT(corort_config));
    ~stage();
    void step(int frames = 1) const;
    void run_to_end() const;
    void note(const std::string &text);
    /* Each gives what has come since it was last called. */
    std::string noted();
    std::string reported();
};

/* Notes its name when it is destroyed. */
class witness {
  public:
    witness(stage &on, const char *name) : on_(&on), name_(name) {}
    witness(witness &&other) noexcept : on_(std::exchange(other.on_, nullptr)), name_(other.name_) {}
    ~witness() {
        if (on_) on_->note(std::string("~") + name_);
    }

  private:
    stage *on_;
    const char *name_;
};

/* Calls of operator new so far. */
size_t news();

bool add_test(const char *name, void (*run)());
void check(bool good, const char *text, const char *file, int line);
void check_text(const std::string &got, const char *expected, bool whole, const char *file, int line);

#define TEST(name)                                                                                           \
    static void name();                                                                                      \
    static const bool name##_is_added = add_test(#name, name);                                               \
    static void name()
#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define SAME(got, expected) check_text(got, expected, true, __FILE__, __LINE__)
#define HAS(got, part) check_text(got, part, false, __FILE__, __LINE__)

#endif
