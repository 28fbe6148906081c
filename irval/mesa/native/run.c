/* Running passes, and reporting each step before it is taken, so that irval knows where a worker died. */
#include "shim.h"

FILE *report;

static void
report_step(const char *step)
{
   fprintf(report, "%s\n", step);
   fflush(report);
}

static void
report_text(nir_shader *shader)
{
   report_step("printing");
   char *text = nir_shader_as_str(shader, NULL);
   fprintf(report, "text %zu\n%s", strlen(text), text);
   ralloc_free(text);
}

/* Lists irval's number for each instruction, or 0 for a new one. Those that are gone are forgotten, because their
 * addresses will be used again.
 */
static void
report_origins(nir_shader *shader)
{
   struct hash_table *surviving = _mesa_pointer_hash_table_create(NULL);
   fprintf(report, "origins");
   nir_foreach_function(function, shader) {
      if (!function->impl)
         continue;
      nir_foreach_block_unstructured(block, function->impl) {
         nir_foreach_instr(instr, block) {
            struct hash_entry *entry = _mesa_hash_table_search(instr_numbers, instr);
            if (entry)
               _mesa_hash_table_insert(surviving, instr, entry->data);
            fprintf(report, " %zu", entry ? (size_t)entry->data : 0);
         }
      }
   }
   report_step("");
   _mesa_hash_table_destroy(instr_numbers, NULL);
   instr_numbers = surviving;
}

static bool
call_pass(nir_shader *shader, const struct call *call)
{
   report_step("pass");
   watched_frame = __builtin_frame_address(0);
   int answer = call->run(shader);
   watched_frame = NULL;
   fprintf(report, "answer %d\n", answer);
   fflush(report);
   report_origins(shader);
   return answer == true;
}

static void
run_pass(nir_shader *shader, const char *key)
{
   const struct call *call = calls;
   while (strcmp(call->key, key))
      call++;

   bool progress = false;
   NIR_PASS(progress, shader, call_pass, call);

   /* NIR_PASS validates only after progress, and older versions leave dominance out. */
   if (!progress)
      nir_validate_shader(shader, "in irval");
   nir_validate_ssa_dominance(shader, "in irval");
}

/* After the shader come the passes' keys. It is printed before each pass, and after the last. */
void
run_request(void)
{
   watched_frame = __builtin_frame_address(0);
   nir_shader *shader = load_shader();
   watched_frame = NULL;
   nir_debug &= ~NIR_DEBUG_NOVALIDATE;
   report_step("loaded");
   report_origins(shader);
   nir_validate_shader(shader, "in irval");
   nir_validate_ssa_dominance(shader, "in irval");

   for (const char *key; (key = read_word());) {
      report_text(shader);
      run_pass(shader, key);
   }
   report_text(shader);
   report_step("done");
}

/* Prints JSON: the sources and float controls of each opcode; and the sources, result and indices of each intrinsic. */
void
describe_operations(void)
{
   printf("{\"alu\": {");
   for (unsigned op = 0; op < nir_num_opcodes; op++) {
      const nir_op_info *info = &nir_op_infos[op];
#ifdef IRVAL_HAS_VALID_FP_MATH
      int fp_math = info->valid_fp_math_ctrl;
#else
      int fp_math = ~0;
#endif
      printf("%s\"%s\": [%u, %d]", op ? ", " : "", info->name, info->num_inputs, fp_math);
   }

   printf("}, \"intrinsics\": {");
   for (unsigned op = 0; op < nir_num_intrinsics; op++) {
      const nir_intrinsic_info *info = &nir_intrinsic_infos[op];
      printf("%s\"%s\": [[", op ? ", " : "", info->name);
      for (unsigned i = 0; i < info->num_srcs; i++)
         printf("%s%d", i ? ", " : "", info->src_components[i]);
      printf("], %d, {", info->has_dest ? info->dest_components : -1);
      for (unsigned i = 0; i < info->num_indices; i++) {
         unsigned index = info->indices[i];
         printf("%s\"%s\": %u", i ? ", " : "", nir_intrinsic_index_names[index], info->index_map[index] - 1);
      }
      printf("}]");
   }
   printf("}}\n");
}
