/*
 * The C locale, for one thread and one scope. A program that links the library may have chosen
 * another, in which printf() and strtod() take a comma for the decimal point.
 */
#pragma once

#include <locale.h>

#include "base/alloc.h"

static inline void restore_locale(const locale_t *before)
{
	freelocale(uselocale(*before));
}

/* Until the end of the scope. The C library keeps this locale ready, so nothing is allocated. */
#define USE_C_LOCALE                                                                               \
	CLEANUP(restore_locale)                                                                    \
	__attribute__((unused)) locale_t outer_locale = uselocale(newlocale(LC_ALL_MASK, "C", NULL))
