/*
 * Trace your own program, from C11 or C++11. Link with -lweft-tracer.
 *
 *	WEFT_EVENT(shop, order, WEFT_U64(id), WEFT_STRING(item));
 *	WEFT_SPAN(shop, request, WEFT_I32(client));
 *
 *	void serve(int client)
 *	{
 *		weft_scope(shop, request, client);
 *		weft_emit(shop, order, 42, "tea");
 *	}
 *
 * Run it with WEFT_TRACE=DIR, or under "weft record". An event that is off costs one predicted
 * branch, and its arguments are not evaluated. All but weft_printf() is safe in a signal handler.
 */
#ifndef WEFT_TRACER_H
#define WEFT_TRACER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* clang-format off */
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgnu-zero-variadic-macro-arguments"
#endif

/*
 * WEFT_EVENT(provider, name, fields...) declares the event "provider:name", with up to 32 fields.
 * It stands outside functions, in a source file or in a header.
 */
#define WEFT_EVENT(provider, ...) WEFT__EVENT(provider, __VA_ARGS__, WEFT__NO_MORE)
/* weft_emit(provider, name, values...) */
#define weft_emit(provider, ...) WEFT__EMIT(provider, , __VA_ARGS__, 0)
/* For values that take work to prepare. */
#define weft_enabled(provider, name) WEFT__ENABLED(provider, name)

/* WEFT_SPAN(provider, name, fields...) declares name_begin with the fields, and name_end. */
#define WEFT_SPAN(provider, ...) WEFT__SPAN(provider, __VA_ARGS__, WEFT__NO_MORE)
/* weft_scope(provider, name, values...) begins a span that ends with the enclosing block. */
#define weft_scope(provider, ...) WEFT__SCOPE(__COUNTER__, provider, __VA_ARGS__, 0)
/* The same by hand: weft_begin(provider, name, values...), and then on that thread weft_end(). */
#define weft_begin(provider, ...) WEFT__EMIT(provider, _begin, __VA_ARGS__, 0)
#define weft_end(provider, name) WEFT__EMIT(provider, _end, name, 0)

/* The event "weft:printf". Text past 4095 bytes is cut. */
#define weft_printf(...) \
	do { \
		if (WEFT__IS_ON(weft_tracer_printf_event)) \
			weft_tracer_printf(__VA_ARGS__); \
	} while (0)

/* The fields. A name is taken as it is written, even if it is a macro, like errno. */
#define WEFT_U8(name)      (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_U8, uint8_t)
#define WEFT_U16(name)     (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_U16, uint16_t)
#define WEFT_U32(name)     (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_U32, uint32_t)
#define WEFT_U64(name)     (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_U64, uint64_t)
#define WEFT_I8(name)      (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_I8, int8_t)
#define WEFT_I16(name)     (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_I16, int16_t)
#define WEFT_I32(name)     (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_I32, int32_t)
#define WEFT_I64(name)     (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_I64, int64_t)
#define WEFT_HEX(name)     (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_HEX, uint64_t)
#define WEFT_FLOAT(name)   (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_FLOAT, float)
#define WEFT_DOUBLE(name)  (WEFT__NUMBER, weft__v_##name, #name, WEFT_TRACER_DOUBLE, double)
#define WEFT_POINTER(name) (WEFT__POINTER, weft__v_##name, #name, WEFT_TRACER_HEX, )
#define WEFT_STRING(name)  (WEFT__STRING, weft__v_##name, #name, WEFT_TRACER_STRING, )
/* Takes two values: a pointer and a size. */
#define WEFT_BYTES(name)   (WEFT__BYTES, weft__v_##name, #name, WEFT_TRACER_BYTES, )
/* After WEFT_LABELS(colours, enum colour, RED, GREEN): WEFT_ENUM(colours, name). */
#define WEFT_ENUM(labels, name) (WEFT__ENUM, weft__v_##name, #name, WEFT_TRACER_ENUM, labels)
#define WEFT_LABELS(labels, type, ...) \
	typedef type weft__type_##labels; \
	static const struct weft_tracer_label weft__labels_##labels[] __attribute__((unused)) = \
		{ WEFT__EACH(WEFT__LABEL, ##__VA_ARGS__) { WEFT__NULL, 0 } }

/*
 * The rest is for the macros above. Programs have it compiled in, so it is the library's ABI, of
 * version WEFT_TRACER_1: it only grows. An event with a type that the library is too old for stays
 * off, and is named.
 */

#ifdef __cplusplus
extern "C" {
#endif

/* These numbers are stored in files. */
enum weft_tracer_type {
	WEFT_TRACER_NONE,
	WEFT_TRACER_U8, WEFT_TRACER_U16, WEFT_TRACER_U32, WEFT_TRACER_U64,
	WEFT_TRACER_I8, WEFT_TRACER_I16, WEFT_TRACER_I32, WEFT_TRACER_I64,
	WEFT_TRACER_HEX, WEFT_TRACER_FLOAT, WEFT_TRACER_DOUBLE,
	WEFT_TRACER_STRING, WEFT_TRACER_BYTES, WEFT_TRACER_ENUM,
	WEFT_TRACER_CODE /* An address in the program. */
};

/* Lists of these two end with one that has no name. */
struct weft_tracer_label {
	const char *name;
	int64_t value;
};

struct weft_tracer_field {
	const char *name;
	enum weft_tracer_type type;
	const struct weft_tracer_label *labels;
};

struct weft_tracer_event {
	const unsigned char *is_on;
	uint32_t id;
};

/* It keeps no pointer to its arguments, so their library may be unloaded. */
void weft_tracer_declare(struct weft_tracer_event *event, const char *name,
			 const struct weft_tracer_field *fields);
/* Returns room for @size bytes of fields, or NULL. Commit gets the end of what was filled in. */
void *weft_tracer_reserve(const struct weft_tracer_event *event, size_t size);
void weft_tracer_commit(void *end);
extern struct weft_tracer_event weft_tracer_printf_event;
void weft_tracer_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Records which file holds the code at @address, so that functions in it can be named. */
void weft_tracer_note_code(const void *address);

#ifdef __cplusplus
}
#define WEFT__CAST(type, value) static_cast<type>(value)
#define WEFT__ADDRESS(pointer) reinterpret_cast<uintptr_t>(pointer)
#define WEFT__NULL nullptr
#define WEFT__CHECKED(statement) statement
#define WEFT__SEMICOLON static_assert(true, "")
#else
#define WEFT__CAST(type, value) ((type)(value))
#define WEFT__ADDRESS(pointer) ((uintptr_t)(pointer))
#define WEFT__NULL NULL
/* C would only warn of a string for a number, or of a number for a string. */
#define WEFT__CHECKED(statement) \
	_Pragma("GCC diagnostic push") \
	_Pragma("GCC diagnostic error \"-Wint-conversion\"") \
	_Pragma("GCC diagnostic error \"-Wincompatible-pointer-types\"") \
	statement \
	_Pragma("GCC diagnostic pop")
#define WEFT__SEMICOLON _Static_assert(1, "")
#endif

#define WEFT__FUNCTION static inline __attribute__((unused, no_instrument_function))
#define WEFT__IS_ON(event) __builtin_expect(!!__atomic_load_n((event).is_on, __ATOMIC_RELAXED), 0)

/* What an event looks at until it has been declared. */
static const unsigned char weft__off __attribute__((unused)) = 0;

WEFT__FUNCTION char *weft__put(char *at, const void *data, size_t size)
{
	return WEFT__CAST(char *, __builtin_memcpy(at, data, size)) + size;
}

WEFT__FUNCTION char *weft__put_u64(char *at, uint64_t value)
{
	return weft__put(at, &value, sizeof(value));
}

/* More than 16 bits can count would not have been given room. */
WEFT__FUNCTION char *weft__put_bytes(char *at, const void *data, size_t size)
{
	uint16_t length = WEFT__CAST(uint16_t, size);

	at = weft__put(at, &length, sizeof(length));
	return size ? weft__put(at, data, size) : at;
}

/*
 * A field is (kind, variable, name, type, detail). Each kind has a macro for each of four places.
 * No bare word is passed on, since the program may have a macro of that name.
 */
#define WEFT__NO_MORE (WEFT__END, , , , )

#define WEFT__PARAMETER(field, text) WEFT__PARAMETER_ field
#define WEFT__PARAMETER_(kind, value, name, type, detail) kind##_PARAMETER(value, weft__n_##value, detail)
#define WEFT__NUMBER_PARAMETER(value, size, c_type) c_type value,
#define WEFT__POINTER_PARAMETER(value, size, unused) const volatile void *value,
#define WEFT__STRING_PARAMETER(value, size, unused) const char *value,
#define WEFT__BYTES_PARAMETER(value, size, unused) const void *value, size_t size,
#define WEFT__ENUM_PARAMETER(value, size, labels) weft__type_##labels value,
#define WEFT__END_PARAMETER(value, size, nothing) int weft__last __attribute__((unused))

#define WEFT__MEASURE(field, text) WEFT__MEASURE_ field
#define WEFT__MEASURE_(kind, value, name, type, detail) kind##_MEASURE(value, weft__n_##value)
#define WEFT__NUMBER_MEASURE(value, size) weft__size += sizeof(value);
#define WEFT__POINTER_MEASURE(value, size) weft__size += 8;
#define WEFT__STRING_MEASURE(value, size) \
	value = value ? value : "(null)"; \
	const size_t size = strlen(value) + 1; \
	weft__size += size;
#define WEFT__BYTES_MEASURE(value, size) weft__size += 2 + (size < 65536 ? size : 65536);
#define WEFT__ENUM_MEASURE(value, size) weft__size += 8;
#define WEFT__END_MEASURE(value, size)

#define WEFT__STORE(field, text) WEFT__STORE_ field
#define WEFT__STORE_(kind, value, name, type, detail) kind##_STORE(value, weft__n_##value)
#define WEFT__NUMBER_STORE(value, size) weft__at = weft__put(weft__at, &value, sizeof(value));
#define WEFT__POINTER_STORE(value, size) weft__at = weft__put_u64(weft__at, WEFT__ADDRESS(value));
#define WEFT__STRING_STORE(value, size) weft__at = weft__put(weft__at, value, size);
#define WEFT__BYTES_STORE(value, size) weft__at = weft__put_bytes(weft__at, value, size);
#define WEFT__ENUM_STORE(value, size) weft__at = weft__put_u64(weft__at, WEFT__CAST(uint64_t, value));
#define WEFT__END_STORE(value, size)

#define WEFT__DESCRIBE(field, text) WEFT__DESCRIBE_ field
#define WEFT__DESCRIBE_(kind, value, name, type, detail) kind##_DESCRIBE(name, type, detail)
#define WEFT__NUMBER_DESCRIBE(name, type, unused) { name, type, WEFT__NULL },
#define WEFT__POINTER_DESCRIBE WEFT__NUMBER_DESCRIBE
#define WEFT__STRING_DESCRIBE WEFT__NUMBER_DESCRIBE
#define WEFT__BYTES_DESCRIBE WEFT__NUMBER_DESCRIBE
#define WEFT__ENUM_DESCRIBE(name, type, labels) { name, type, weft__labels_##labels },
#define WEFT__END_DESCRIBE(name, type, unused) { WEFT__NULL, WEFT_TRACER_NONE, WEFT__NULL }

#define WEFT__LABEL(value, text) { text, WEFT__CAST(int64_t, value) },

#define WEFT__ENABLED(provider, name) WEFT__IS_ON(weft__event_##provider##__##name)
#define WEFT__EVENT(provider, name, ...) WEFT__DEFINE(provider##__##name, #provider ":" #name, __VA_ARGS__)
#define WEFT__DEFINE(id, name, ...) \
	static struct weft_tracer_event weft__event_##id = { &weft__off, 0 }; \
	__attribute__((constructor(101), no_instrument_function)) static void weft__declare_##id(void) \
	{ \
		static const struct weft_tracer_field weft__fields[] = { WEFT__EACH(WEFT__DESCRIBE, __VA_ARGS__) }; \
		weft_tracer_declare(&weft__event_##id, name, weft__fields); \
	} \
	WEFT__FUNCTION int weft__emit_##id(WEFT__EACH(WEFT__PARAMETER, __VA_ARGS__)) \
	{ \
		size_t weft__size = 0; \
		WEFT__EACH(WEFT__MEASURE, __VA_ARGS__) \
		char *weft__at = WEFT__CAST(char *, weft_tracer_reserve(&weft__event_##id, weft__size)); \
		if (!weft__at) \
			return 0; \
		WEFT__EACH(WEFT__STORE, __VA_ARGS__) \
		weft_tracer_commit(weft__at); \
		return 1; \
	} \
	WEFT__SEMICOLON

#define WEFT__EMIT(provider, suffix, name, ...) \
	do { \
		WEFT__CHECKED(if (WEFT__IS_ON(weft__event_##provider##__##name##suffix)) \
			weft__emit_##provider##__##name##suffix(__VA_ARGS__);) \
	} while (0)

/* A scope whose begin was not recorded has no end, which would close the span around it. */
#define WEFT__SPAN(provider, name, ...) \
	WEFT__EVENT(provider, name##_begin, __VA_ARGS__); \
	WEFT__EVENT(provider, name##_end, WEFT__NO_MORE); \
	WEFT__FUNCTION void weft__leave_##provider##__##name(const int *has_begun) \
	{ \
		if (*has_begun) \
			weft__emit_##provider##__##name##_end(0); \
	} \
	WEFT__SEMICOLON

#define WEFT__SCOPE(number, ...) WEFT__SCOPE_(number, __VA_ARGS__)
#define WEFT__SCOPE_(number, provider, name, ...) \
	WEFT__CHECKED(__attribute__((cleanup(weft__leave_##provider##__##name), unused)) \
	const int weft__scope_##number = WEFT__IS_ON(weft__event_##provider##__##name##_begin) && \
		weft__emit_##provider##__##name##_begin(__VA_ARGS__);) \
	WEFT__SEMICOLON

/* Gives m(x, "x") for each x. The ## keeps the text of one that is a macro, like EINVAL. */
#define WEFT__EACH(m, ...) WEFT__PICK(__VA_ARGS__, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, \
	20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(m, ##__VA_ARGS__)
#define WEFT__PICK(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, \
	_18, _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, _33, count, ...) \
	WEFT__EACH##count
#define WEFT__EACH1(m, x) m(x, #x)
#define WEFT__EACH2(m, x, ...) m(x, #x) WEFT__EACH1(m, ##__VA_ARGS__)
#define WEFT__EACH3(m, x, ...) m(x, #x) WEFT__EACH2(m, ##__VA_ARGS__)
#define WEFT__EACH4(m, x, ...) m(x, #x) WEFT__EACH3(m, ##__VA_ARGS__)
#define WEFT__EACH5(m, x, ...) m(x, #x) WEFT__EACH4(m, ##__VA_ARGS__)
#define WEFT__EACH6(m, x, ...) m(x, #x) WEFT__EACH5(m, ##__VA_ARGS__)
#define WEFT__EACH7(m, x, ...) m(x, #x) WEFT__EACH6(m, ##__VA_ARGS__)
#define WEFT__EACH8(m, x, ...) m(x, #x) WEFT__EACH7(m, ##__VA_ARGS__)
#define WEFT__EACH9(m, x, ...) m(x, #x) WEFT__EACH8(m, ##__VA_ARGS__)
#define WEFT__EACH10(m, x, ...) m(x, #x) WEFT__EACH9(m, ##__VA_ARGS__)
#define WEFT__EACH11(m, x, ...) m(x, #x) WEFT__EACH10(m, ##__VA_ARGS__)
#define WEFT__EACH12(m, x, ...) m(x, #x) WEFT__EACH11(m, ##__VA_ARGS__)
#define WEFT__EACH13(m, x, ...) m(x, #x) WEFT__EACH12(m, ##__VA_ARGS__)
#define WEFT__EACH14(m, x, ...) m(x, #x) WEFT__EACH13(m, ##__VA_ARGS__)
#define WEFT__EACH15(m, x, ...) m(x, #x) WEFT__EACH14(m, ##__VA_ARGS__)
#define WEFT__EACH16(m, x, ...) m(x, #x) WEFT__EACH15(m, ##__VA_ARGS__)
#define WEFT__EACH17(m, x, ...) m(x, #x) WEFT__EACH16(m, ##__VA_ARGS__)
#define WEFT__EACH18(m, x, ...) m(x, #x) WEFT__EACH17(m, ##__VA_ARGS__)
#define WEFT__EACH19(m, x, ...) m(x, #x) WEFT__EACH18(m, ##__VA_ARGS__)
#define WEFT__EACH20(m, x, ...) m(x, #x) WEFT__EACH19(m, ##__VA_ARGS__)
#define WEFT__EACH21(m, x, ...) m(x, #x) WEFT__EACH20(m, ##__VA_ARGS__)
#define WEFT__EACH22(m, x, ...) m(x, #x) WEFT__EACH21(m, ##__VA_ARGS__)
#define WEFT__EACH23(m, x, ...) m(x, #x) WEFT__EACH22(m, ##__VA_ARGS__)
#define WEFT__EACH24(m, x, ...) m(x, #x) WEFT__EACH23(m, ##__VA_ARGS__)
#define WEFT__EACH25(m, x, ...) m(x, #x) WEFT__EACH24(m, ##__VA_ARGS__)
#define WEFT__EACH26(m, x, ...) m(x, #x) WEFT__EACH25(m, ##__VA_ARGS__)
#define WEFT__EACH27(m, x, ...) m(x, #x) WEFT__EACH26(m, ##__VA_ARGS__)
#define WEFT__EACH28(m, x, ...) m(x, #x) WEFT__EACH27(m, ##__VA_ARGS__)
#define WEFT__EACH29(m, x, ...) m(x, #x) WEFT__EACH28(m, ##__VA_ARGS__)
#define WEFT__EACH30(m, x, ...) m(x, #x) WEFT__EACH29(m, ##__VA_ARGS__)
#define WEFT__EACH31(m, x, ...) m(x, #x) WEFT__EACH30(m, ##__VA_ARGS__)
#define WEFT__EACH32(m, x, ...) m(x, #x) WEFT__EACH31(m, ##__VA_ARGS__)
#define WEFT__EACH33(m, x, ...) m(x, #x) WEFT__EACH32(m, ##__VA_ARGS__)

#ifdef __clang__
#pragma clang diagnostic pop
#endif
/* clang-format on */

#endif
