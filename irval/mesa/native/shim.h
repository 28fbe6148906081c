/* The program through which irval uses a Mesa build. It is compiled with that build's flags. */
#ifndef IRVAL_SHIM_H
#define IRVAL_SHIM_H

#include "nir_builder.h"

/* Mesa 23.3 renamed values, and took away the wrapper around each result. */
#ifdef IRVAL_HAS_NIR_DEST
typedef nir_ssa_def nir_def;
#define nir_instr_def nir_instr_ssa_def
#define nir_undef_instr_create nir_ssa_undef_instr_create
#endif

/* What a pass that returns nothing says of its progress. */
#define NO_ANSWER 2

struct call {
   const char *key;
   int (*run)(nir_shader *shader);
};

/* The passes that were linked in. irval generates this list, which ends with a null key. */
extern const struct call calls[];

/* request.c: a request is words, parted by spaces. */
void start_request(char *request);
const char *read_word(void);
uint64_t read_number(void);
char *read_text(void *owner);

/* load.c */
nir_shader *load_shader(void);
extern struct hash_table *instr_numbers; /* The number by which irval knows each instruction. */

/* crash.c */
void watch_for_crashes(void);
extern void **watched_frame; /* The stack below it is searched for instructions, unless it is null. */

/* run.c */
extern FILE *report;
void run_request(void);
void describe_operations(void);

#endif
