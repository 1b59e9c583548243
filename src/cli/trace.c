/* --trace: writes spans to a file in Chrome's trace event format, which Perfetto opens.
 *
 * Events are buffered. Each write ends with the closing brackets of the document, which the next write
 * overwrites. So a seekable file is valid at any moment, however the process ends. */
#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_SIZE = 64 << 10,
    LONGEST_NAME = 512,
    LONGEST_EVENT = 6 * LONGEST_NAME + 2048, /* Includes its arrow. An escaped byte takes six bytes. */
    MOST_THREADS = 256,                      /* Further threads share the last track. */
};

static const uint64_t LONGEST_DELAY_NS = 1000000000;
static const char DOCUMENT_END[] = "\n]}\n";

struct trace {
    FILE *file;
    bool seekable;
    int error; /* The errno of the first write that failed, or 0. */
    uint64_t origin, written_at;
    uint64_t arrows;      /* Arrows so far; the count gives each its id. */
    corort_stats counted; /* The counters as they were last written. */
    uint64_t threads[MOST_THREADS];
    int thread_count;
    size_t size;
    char buffer[BUFFER_SIZE + LONGEST_EVENT];
};

static void append(struct trace *trace, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    trace->size +=
        (size_t)vsnprintf(trace->buffer + trace->size, sizeof trace->buffer - trace->size, format, arguments);
    va_end(arguments);
}

static void write_buffer(struct trace *trace, bool last) {
    if (trace->seekable || last) append(trace, "%s", DOCUMENT_END);
    if (fwrite(trace->buffer, 1, trace->size, trace->file) != trace->size && !trace->error)
        trace->error = errno;
    if (trace->seekable) fseek(trace->file, -(long)strlen(DOCUMENT_END), SEEK_CUR);
    trace->size = 0;
}

/* Returns the length of the UTF-8 sequence at `bytes`, or 0 if the sequence is invalid. */
static int sequence_length(const unsigned char *bytes) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xC0 ? 0 : bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    if (length < 2) return length;
    uint32_t code = bytes[0] & (0xFFU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    return code >= least[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

static void append_escaped(struct trace *trace, const char *text) {
    const unsigned char *start = (const unsigned char *)text;
    for (const unsigned char *at = start; *at && at - start < LONGEST_NAME;) {
        int length = sequence_length(at);
        if (!length || *at < ' ' || *at == '"' || *at == '\\') {
            append(trace, "\\u%04x", length ? *at : 0xFFFD);
            at++;
        } else {
            while (length--) trace->buffer[trace->size++] = (char)*at++;
        }
    }
}

/* Returns the number of a thread's track. For a new thread, it first adds an event that names the track. */
static int track_of(struct trace *trace, uint64_t thread) {
    int track = 0;
    while (track < trace->thread_count && trace->threads[track] != thread) track++;
    if (track == MOST_THREADS) return MOST_THREADS;
    if (track == trace->thread_count) {
        trace->threads[trace->thread_count++] = thread;
        append(trace, "%s{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"args\":{\"name\":\"",
               track ? ",\n" : "", track + 1);
        append(trace, track ? "worker %d\"}}" : "main thread\"}}", track);
    }
    return track + 1;
}

struct trace *trace_open(const char *path) {
    struct trace *trace = calloc(1, sizeof *trace);
    if (!trace || !(trace->file = fopen(path, "wb"))) {
        free(trace);
        return NULL;
    }
    setvbuf(trace->file, NULL, _IONBF, 0);
    trace->seekable = fseek(trace->file, 0, SEEK_SET) == 0;
    trace->origin = trace->written_at = corort_now();
    append(trace, "{\"traceEvents\":[\n");
    track_of(trace, 0);
    write_buffer(trace, false);
    return trace;
}

static void append_microseconds(struct trace *trace, const char *key, uint64_t nanoseconds) {
    append(trace, ",\"%s\":%" PRIu64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

/* Writes the common fields of an event. The caller adds any others, and the closing brace. */
static void begin_event(struct trace *trace, const char *name, const char *category, char phase,
                        uint64_t thread, uint64_t time) {
    int track = track_of(trace, thread);
    append(trace, ",\n{\"name\":\"");
    append_escaped(trace, name);
    append(trace, "\",\"cat\":\"%s\",\"ph\":\"%c\",\"pid\":1,\"tid\":%d", category, phase, track);
    append_microseconds(trace, "ts", time - trace->origin);
}

static void write_if_due(struct trace *trace, uint64_t time) {
    if (trace->size < BUFFER_SIZE && time < trace->written_at + LONGEST_DELAY_NS) return;
    write_buffer(trace, false);
    trace->written_at = time;
}

/* Draws an arrow from the cause of a span to the span. The format calls this a flow: two events with the same
 * name, category and id. Each must bind to the slice that encloses it, which the second event asks for with
 * "bp". */
static void append_arrow(struct trace *trace, const corort_span *span) {
    trace->arrows++;
    begin_event(trace, span->cause, "cause", 's', span->cause_thread, span->caused_at);
    append(trace, ",\"id\":%" PRIu64 "}", trace->arrows);
    begin_event(trace, span->cause, "cause", 'f', span->thread, span->start);
    append(trace, ",\"id\":%" PRIu64 ",\"bp\":\"e\"}", trace->arrows);
}

void trace_add(struct trace *trace, const corort_span *span) {
    static const char *const categories[] = {"frame", "pass", "resume", NULL, "job", "collect"};
    const char *category = span->kind == CORORT_SPAN_CALLBACK ? span->what : categories[span->kind];
    begin_event(trace, span->name, category, 'X', span->thread, span->start);
    append_microseconds(trace, "dur", span->elapsed);
    append(trace, "}");
    if (span->cause) append_arrow(trace, span);
    write_if_due(trace, span->start);
}

void trace_count(struct trace *trace, const corort_stats *stats) {
    const corort_stats *last = &trace->counted;
    uint64_t now = corort_now();
    if (!last->size || stats->tasks != last->tasks || stats->timers != last->timers ||
        stats->tweens != last->tweens || stats->jobs != last->jobs) {
        begin_event(trace, "tasks", "counter", 'C', 0, now);
        append(trace,
               ",\"args\":{\"tasks\":%" PRIu64 ",\"timers\":%" PRIu64 ",\"tweens\":%" PRIu64
               ",\"jobs\":%" PRIu64 "}}",
               (uint64_t)stats->tasks, (uint64_t)stats->timers, (uint64_t)stats->tweens,
               (uint64_t)stats->jobs);
    }
    if (stats->bytes != last->bytes) {
        begin_event(trace, "memory", "counter", 'C', 0, now);
        append(trace, ",\"args\":{\"bytes\":%" PRIu64 "}}", (uint64_t)stats->bytes);
    }
    trace->counted = *stats;
    write_if_due(trace, now);
}

int trace_close(struct trace *trace) {
    write_buffer(trace, true);
    int error = fclose(trace->file) != 0 && !trace->error ? errno : trace->error;
    free(trace);
    return error;
}
