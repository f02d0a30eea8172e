/* A program that marks its own requests. See docs/tracer.md. */
#include <unistd.h>
#include <weft/tracer.h>

WEFT_SPAN(shop, request, WEFT_I32(id), WEFT_STRING(item));

int main(void)
{
	for (int id = 0; id < 100; id++) {
		weft_scope(shop, request, id, "tea");
		usleep(id == 42 ? 20000 : 100);
	}
}
