#include "symbols/image.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"

struct elf_file {
	int descriptor;
	Elf *elf;
	GElf_Ehdr header;
};

int open_regular_file(const char *path)
{
	return is_regular_file(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static bool open_elf(struct elf_file *file, const char *path)
{
	elf_version(EV_CURRENT);
	file->descriptor = open_regular_file(path);
	file->elf = file->descriptor >= 0 ? elf_begin(file->descriptor, ELF_C_READ, NULL) : NULL;
	return gelf_getehdr(file->elf, &file->header);
}

static void close_elf(struct elf_file *file)
{
	elf_end(file->elf);
	if (file->descriptor >= 0)
		close(file->descriptor);
}

static struct bytes take_padded(struct bytes *notes, uint32_t size)
{
	struct bytes taken = bytes_slice(notes, size);

	bytes_take(notes, -size % 4);
	return taken;
}

struct build_id notes_build_id(const void *data, size_t size)
{
	struct bytes notes = { data, size };
	struct build_id id = { 0 };

	while (bytes_left(&notes)) {
		uint32_t name_size = bytes_u32(&notes), value_size = bytes_u32(&notes);
		uint32_t type = bytes_u32(&notes);
		struct bytes name = take_padded(&notes, name_size);
		struct bytes value = take_padded(&notes, value_size);

		if (type == NT_GNU_BUILD_ID && value.size && name.size == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name.data, ELF_NOTE_GNU, name.size))
			memcpy(id.bytes, value.data, min(value.size, sizeof(id.bytes)));
	}
	return id;
}

/* The data of the next section of @type after *@section, which it updates; or NULL. */
static Elf_Data *next_section(Elf *elf, Elf_Scn **section, uint32_t type, GElf_Shdr *header)
{
	while ((*section = elf_nextscn(elf, *section)))
		if (gelf_getshdr(*section, header) && header->sh_type == type)
			return elf_getdata(*section, NULL);
	return NULL;
}

static struct build_id read_build_id(Elf *elf)
{
	struct build_id id = { 0 };
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (const Elf_Data *notes;
	     !build_id_is_known(id) && (notes = next_section(elf, &section, SHT_NOTE, &header));)
		id = notes_build_id(notes->d_buf, notes->d_size);
	return id;
}

bool elf_file_build_id(const char *path, struct build_id *id)
{
	CLEANUP(close_elf) struct elf_file file;

	if (!open_elf(&file, path))
		return false;
	*id = read_build_id(file.elf);
	return true;
}

/* A debug file keeps the headers of the code, but not the code or its place in the file. */
static bool holds_code(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    header.sh_type == SHT_PROGBITS)
			return true;
	return false;
}

static void read_segments(struct image *image, Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			vector_push(&image->segments,
				    (struct image_segment){ header.p_offset, header.p_filesz,
							    header.p_vaddr });
}

/* Among aliases, people know the one that is current, global and has the fewest underscores. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	bool is_old_version = strchr(name, '@') && !strstr(name, "@@");

	return !symbol->st_size << 11 | is_old_version << 10 | (binding == STB_LOCAL) << 9 |
	       min(strspn(name, "_"), (size_t)UINT8_MAX) << 1 | (binding == STB_WEAK);
}

static void add_symbol(struct image *image, const struct elf_file *file, const GElf_Sym *symbol,
		       const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
		return;
	/* Arm's "$x" only marks a kind of code. */
	if (!name || !*name || *name == '$')
		return;
	/* Of the exported symbols, one without a size would claim the unnamed code after it. */
	if (!symbol->st_size && !image->has_all_symbols)
		return;
	if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR))
		return;
	/* The lowest bit marks Thumb code. */
	uint64_t address = symbol->st_value & (file->header.e_machine == EM_ARM ? ~1ULL : ~0ULL);
	uint64_t size = symbol->st_size ?: section.sh_addr + section.sh_size - address;

	vector_push(&image->table.entries,
		    (struct table_entry){
			    .address = address,
			    .name = arena_strndup(&image->names, name, strcspn(name, "@")),
			    .size = min(size, (uint64_t)UINT32_MAX) ?: 1,
			    .rank = rank_of(symbol, name) });
}

static bool read_symbols(struct image *image, const struct elf_file *file, uint32_t type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = next_section(file->elf, &section, type, &header);

	if (!data)
		return false;
	image->table.entries.count = 0;
	image->has_all_symbols = type == SHT_SYMTAB;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++)
		add_symbol(image, file, &symbol,
			   elf_strptr(file->elf, header.sh_link, symbol.st_name));
	return true;
}

void image_add_file(struct image *image, const char *path, struct build_id id)
{
	CLEANUP(close_elf) struct elf_file file;

	if (!open_elf(&file, path) || file.header.e_type == ET_REL ||
	    (build_id_is_known(id) && !build_id_equals(id, read_build_id(file.elf))))
		return;
	if (!image->segments.count && holds_code(file.elf))
		read_segments(image, file.elf);
	if (!image->has_all_symbols && !read_symbols(image, &file, SHT_SYMTAB) &&
	    !image->table.entries.count)
		read_symbols(image, &file, SHT_DYNSYM);
}

bool image_address(const struct image *image, uint64_t offset, uint64_t *address)
{
	vector_for_each(segment, &image->segments) {
		*address = segment->address + offset - segment->offset;
		if (offset - segment->offset < segment->size)
			return true;
	}
	return false;
}

void image_free(struct image *image)
{
	vector_free(&image->table.entries);
	vector_free(&image->segments);
	arena_free(&image->names);
	*image = (struct image){ 0 };
}
