/* The runtime. What is started through it belongs to rt.root. */
#ifndef CORORT_CPP_RUNTIME_HPP
#define CORORT_CPP_RUNTIME_HPP

#include "scope.hpp"

namespace corortxx {

/* The destructor kills all that is left. Handles and scopes may outlive the runtime, and then act as if they
 * were cancelled. */
class runtime : public detail::starter<runtime> {
  public:
    runtime() : runtime(corort_config{}) {}

    explicit runtime(const corort_config &config) : link_(std::make_shared<corort *>()), owns_(true) {
        [[maybe_unused]] corort_status status = corort_create(&config, link_.get());
#if CORORT_EXCEPTIONS
        if (status != CORORT_OK) throw error(corort_status_text(status), status);
#endif
    }

    /* Wraps a runtime that was made through the C API. That runtime must outlive the wrapper and every
     * handle. */
    static runtime borrow(corort *rt) {
        return runtime(std::make_shared<corort *>(rt));
    }

    runtime(runtime &&other) noexcept = default;
    runtime &operator=(runtime &&other) noexcept {
        runtime earlier(std::move(other));
        std::swap(link_, earlier.link_);
        std::swap(owns_, earlier.owns_);
        return *this;
    }
    ~runtime() {
        destroy();
    }

    /* Does what the destructor does, and returns the status of corort_destroy. */
    corort_status destroy() noexcept {
        if (!owns_ || !get()) return CORORT_OK;
        corort_status status = corort_destroy(get());
        if (status != CORORT_ERROR_STATE) *link_ = nullptr;
        detail::frame_pool::trim();
        return status;
    }

    /* Returns false if the runtime could not be made, or has been destroyed. */
    explicit operator bool() const noexcept {
        return get() != nullptr;
    }

    /* Returns the pointer that the C API takes. */
    corort *get() const noexcept {
        return detail::follow(link_);
    }
    lua_State *lua() const noexcept {
        return corort_lua(get());
    }
    const char *last_error() const noexcept {
        return corort_last_error(get());
    }
    const detail::link &link() const noexcept {
        return link_;
    }
    static corort_id owner_id() noexcept {
        return 0;
    }

    bool has_work() const noexcept {
        return corort_has_work(get());
    }
    double next_wake() const noexcept {
        return corort_next_wake(get());
    }
    double time() const noexcept {
        return corort_time(get());
    }
    double time_scale() const noexcept {
        return corort_game_time_scale(get());
    }

    /* The methods from here to dump() wrap the C functions of similar names. */
    bool step(double dt) const {
        return call(corort_step, dt);
    }
    bool begin_frame(double dt, int *fixed_steps = nullptr) const {
        return call(corort_begin_frame, dt, fixed_steps);
    }
    bool run_segment(corort_segment segment) const {
        return call(corort_run_segment, segment);
    }
    bool end_frame() const {
        return call(corort_end_frame);
    }
    bool idle(double length) const {
        return call(corort_idle, length);
    }
    bool sleep(double length) const {
        return call(corort_sleep, length);
    }
    bool run(const corort_run_options &options = {}) const {
        return call(corort_run, &options);
    }
    bool quit(int code = 0) const {
        return call(corort_quit, code);
    }
    bool set_time_scale(double scale) const {
        return call(corort_set_game_time_scale, scale);
    }
    bool feed(const corort_input_event &event) const {
        return call(corort_feed_input, &event);
    }

    corort_stats stats() const {
        corort_stats now = CORORT_INIT(corort_stats);
        call(corort_get_stats, &now);
        return now;
    }

    std::string dump(bool services = false) const {
        const char *text = corort_dump(get(), services);
        return text ? text : "";
    }

    corortxx::signal signal(const char *name = nullptr) const {
        return make<corortxx::signal>(corort_create_signal, name);
    }

    /* A capacity of 0 means no limit. */
    corortxx::channel channel(size_t capacity = 0, const char *name = nullptr) const {
        return make<corortxx::channel>(corort_create_channel, capacity, name);
    }

    /* As corort_get_input_signal. */
    template <plain_value T = std::monostate>
    corortxx::signal input(const char *name, const T &which = {}) const {
        return make<corortxx::signal>(corort_get_input_signal, name, detail::to_c(which));
    }

    /* Returns rt.group(name), or rt.root if `name` is NULL. */
    scope_handle group(const char *name) const {
        return find_scope(corort_get_group, name);
    }
    scope_handle service(const char *name) const {
        return find_scope(corort_get_service, name);
    }

    /* Wraps the Lua value at a stack index as a basic_handle, a timer_handle, a tween_handle, a scope_handle,
     * a signal or a channel. */
    template <std::derived_from<reference> Handle = basic_handle>
    Handle from_lua(lua_State *L, int index) const {
        return make<Handle>(corort_retain_value, L, index);
    }

    /* As from_lua, for an id of the C API. */
    template <std::derived_from<reference> Handle = basic_handle> Handle from_id(corort_id id) const {
        return Handle(link_, detail::check_if_there(get(), corort_retain(get(), id)) ? id : 0);
    }

  private:
    explicit runtime(detail::link borrowed) noexcept : link_(std::move(borrowed)) {}

    template <class Function, class... Arguments> bool call(Function function, Arguments... arguments) const {
        return detail::check(get(), function(get(), arguments...));
    }

    template <class Handle, class Function, class... Arguments>
    Handle make(Function function, Arguments... arguments) const {
        corort_id id = 0;
        call(function, arguments..., &id);
        return Handle(link_, id);
    }

    scope_handle find_scope(decltype(&corort_get_group) find, const char *name) const {
        corort_id id = 0;
        return call(find, name, &id) ? from_id<scope_handle>(id) : scope_handle();
    }

    detail::link link_;
    bool owns_ = false;
};

} // namespace corortxx

#endif
