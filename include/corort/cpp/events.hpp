/* Signals and channels. A runtime makes them, and their push() passes them to scripts. */
#ifndef CORORT_CPP_EVENTS_HPP
#define CORORT_CPP_EVENTS_HPP

#include "handles.hpp"
#include "waits.hpp"

namespace corortxx {

/* co_await gives the values of the signal's next fire. */
class signal : public reference {
  public:
    static constexpr bool may_be_skipped = true;
    using reference::reference;

    template <plain_value... T> bool fire(const T &...fired) const {
        auto all = detail::all_to_c(fired...);
        return call(corort_fire_values, all.data(), all.size());
    }

    corort_wait begin(detail::strand &own) const noexcept {
        return wait_in(own, corort_wait_for(id()));
    }
    values end(detail::strand &own) const {
        return own.received();
    }
};

/* co_await gives the channel's next value, or nil once it is closed and empty. */
class channel : public reference {
  public:
    using reference::reference;

    /* Returns false if the channel is full. */
    template <plain_value T> bool try_send(const T &sent) const {
        bool taken = false;
        call(corort_send, detail::to_c(sent), &taken);
        return taken;
    }

    /* Sends a value, and first waits if the channel is full. */
    template <plain_value T> task<> send(T sent) const {
        detail::strand &own = co_await detail::enter_library{};
        for (bool taken = false; !taken;) {
            corort_status status = corort_send(get_runtime(), id(), detail::to_c(sent), &taken);
            if (!detail::check(get_runtime(), status)) co_await fail(corort_last_error(get_runtime()));
            if (!taken) co_await detail::plain_wait{wait_in(own, corort_wait_room(id()))};
        }
    }

    /* Returns nil if the channel is empty. */
    value try_receive() const {
        corort_value received = corort_nil();
        call(corort_receive, &received);
        return detail::from_c(received);
    }

    size_t size() const {
        size_t length = 0;
        call(corort_channel_length, &length);
        return length;
    }

    bool close() const {
        return call(corort_close_channel);
    }

    corort_wait begin(detail::strand &own) const noexcept {
        return wait_in(own, detail::strand::catching(corort_wait_for(id())));
    }

    value end(detail::strand &own) const {
        own.throw_if_caught();
        return detail::from_c(own.first_received());
    }
};

} // namespace corortxx

#endif
