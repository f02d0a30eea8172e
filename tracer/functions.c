/* libweft-tracer-functions: the hooks that code built with -finstrument-functions calls. */
#include <dlfcn.h>
#include <link.h>
#include <weft/tracer.h>

#define HOOK __attribute__((no_instrument_function, visibility("default")))
#define KNOWN_OBJECTS 1021
#define CODE_ADDRESS (WEFT__POINTER, address, "addr", WEFT_TRACER_CODE, )

WEFT_EVENT(weft, function_entry, CODE_ADDRESS);
WEFT_EVENT(weft, function_exit, CODE_ADDRESS);

HOOK void __cyg_profile_func_enter(void *function, void *caller);
HOOK void __cyg_profile_func_exit(void *function, void *caller);

/* Includes the name, since an object may be unloaded and another loaded at its address. */
static uint64_t fingerprint(const struct dl_find_object *object)
{
	uint64_t hash = (uintptr_t)object->dlfo_map_start + 31 * (uintptr_t)object->dlfo_eh_frame;

	for (const char *name = object->dlfo_link_map->l_name; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	return hash;
}

/* The program itself stays where it is, so the usual call looks nothing up. */
static void note_code(void *function)
{
	static uint64_t known[KNOWN_OBJECTS];
	static uintptr_t program_start, program_size;
	struct dl_find_object object;

	if ((uintptr_t)function - __atomic_load_n(&program_start, __ATOMIC_RELAXED) <
		    __atomic_load_n(&program_size, __ATOMIC_ACQUIRE) ||
	    _dl_find_object(function, &object))
		return;
	uintptr_t start = (uintptr_t)object.dlfo_map_start;
	uint64_t *slot = &known[start / 4096 % KNOWN_OBJECTS], hash = fingerprint(&object);

	if (__atomic_load_n(slot, __ATOMIC_ACQUIRE) == hash)
		return;
	weft_tracer_note_code(function);
	__atomic_store_n(slot, hash, __ATOMIC_RELEASE);
	if (*object.dlfo_link_map->l_name)
		return;
	__atomic_store_n(&program_start, start, __ATOMIC_RELAXED);
	__atomic_store_n(&program_size, (uintptr_t)object.dlfo_map_end - start, __ATOMIC_RELEASE);
}

void __cyg_profile_func_enter(void *function, void *caller)
{
	if (!weft_enabled(weft, function_entry))
		return;
	note_code(function);
	weft_emit(weft, function_entry, function);
}

void __cyg_profile_func_exit(void *function, void *caller)
{
	if (!weft_enabled(weft, function_exit))
		return;
	note_code(function);
	weft_emit(weft, function_exit, function);
}
