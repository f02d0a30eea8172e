/* Binary min-heaps in arrays, for merging streams. @is_before(a, b) compares two items. */
#pragma once

#include <stddef.h>

/* Overwrites heap[@index] with @item, and moves that down until the heap is in order. */
#define heap_replace(heap, count, index, item, is_before)                                          \
	do {                                                                                       \
		size_t at_ = (index), count_ = (count);                                            \
		__auto_type heap_ = (heap);                                                        \
		__auto_type item_ = (item);                                                        \
                                                                                                   \
		for (size_t child_; (child_ = 2 * at_ + 1) < count_; at_ = child_) {               \
			child_ += child_ + 1 < count_ &&                                           \
				  is_before(heap_[child_ + 1], heap_[child_]);                     \
			if (!is_before(heap_[child_], item_))                                      \
				break;                                                             \
			heap_[at_] = heap_[child_];                                                \
		}                                                                                  \
		heap_[at_] = item_;                                                                \
	} while (0)

/* Puts an unordered array in heap order. */
#define heap_build(heap, count, is_before)                                                         \
	for (size_t root_ = (count) / 2; root_--;)                                                 \
	heap_replace(heap, count, root_, (heap)[root_], is_before)
