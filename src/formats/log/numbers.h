/* Numbers as programs and spreadsheets write them: "-12", "0x1f", "1.5e3", "1 234,5". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Exactly @digits times ten to the @exponent. */
struct number {
	__int128 digits;
	int exponent;
	bool is_hex;
	bool is_decimal; /* Written with a fraction or an exponent, even if it is whole. */
	bool is_grouped; /* Written with its thousands apart. */
	bool is_padded;	 /* With leading zeros, as codes and names have. */
};

/* Reads all of @text, whose decimal mark is @mark. */
bool scan_number(const char *text, char mark, struct number *number);
/* Whether @text is a number with a short unit: "0.25 ms", "12kB", "5%". */
bool is_quantity(const char *text);
/* The number times ten to the @power, cut to an integer. False past 64 bits and a sign. */
bool number_scaled(const struct number *number, int power, __int128 *value);
bool number_is_whole(const struct number *number);
double number_as_double(const struct number *number);
