/* Building a shader from a request's commands.
 *
 * A command that makes an object gives it the next number, and makes it the current one. irval knows the layout of
 * Mesa's structs, and fills in the current object's plain fields itself, with `set`, `text` and `link`.
 * Nothing here infers or checks, so a broken shader reaches Mesa's validator as it was written.
 */
#include "util/u_dynarray.h"

#include "shim.h"

struct hash_table *instr_numbers;

static nir_shader *shader;
static nir_builder builder;
static struct util_dynarray objects;
static char *current;

/* A source may name a value that comes later, so sources are filled in once a function has all its instructions. */
struct pending_source {
   nir_src *source;
   size_t instr;
};
static struct util_dynarray pending_sources;

static size_t
add(const void *object)
{
   current = (char *)object;
   char **slot = util_dynarray_grow(&objects, char *, 1);
   *slot = current;
   return util_dynarray_num_elements(&objects, char *) - 1;
}

static void *
object(size_t number)
{
   return *util_dynarray_element(&objects, char *, number);
}

static void *
read_object(void)
{
   return object(read_number());
}

/* C leaves the order of a call's arguments open, so a command reads its numbers first. */
#define READ_NUMBERS(name, count)       \
   uint64_t name[count];                \
   for (unsigned i = 0; i < count; i++) \
      name[i] = read_number()

/* Fields */

static void
do_select(void)
{
   current = read_object();
}

static void
do_set(void)
{
   uint64_t start = read_number(), width = read_number(), value = read_number();
   for (uint64_t bit = start; bit < start + width; bit++, value >>= 1)
      current[bit / 8] = (current[bit / 8] & ~(1 << bit % 8)) | (value & 1) << bit % 8;
}

static void
do_text(void)
{
   char **field = (char **)(current + read_number());
   *field = read_text(shader);
}

static void
do_link(void)
{
   void **field = (void **)(current + read_number());
   *field = read_object();
}

static void
do_bytes(void)
{
   void *owner = read_object();
   add(rzalloc_size(owner, read_number()));
}

/* Types */

static void
do_numeric(void)
{
   READ_NUMBERS(n, 6);
#ifdef IRVAL_HAS_NIR_DEST
   const struct glsl_type *type = n[2] > 1 ? glsl_matrix_type(n[0], n[1], n[2]) : glsl_vector_type(n[0], n[1]);
   add(n[3] ? glsl_explicit_matrix_type(type, n[3], n[4]) : type);
#else
   add(glsl_simple_explicit_type(n[0], n[1], n[2], n[3], n[4], n[5]));
#endif
}

static void
do_array(void)
{
   READ_NUMBERS(n, 3);
   add(glsl_array_type(object(n[0]), n[1], n[2]));
}

static void
do_struct(void)
{
   READ_NUMBERS(n, 2);
   add(glsl_struct_type(object(n[0]), n[1], read_text(shader), false));
}

static void
do_sampler(void)
{
   READ_NUMBERS(n, 4);
   add(glsl_sampler_type(n[0], n[3], n[1], n[2]));
}

static void
do_texture(void)
{
   READ_NUMBERS(n, 3);
   add(glsl_texture_type(n[0], n[1], n[2]));
}

static void
do_image(void)
{
   READ_NUMBERS(n, 3);
   add(glsl_image_type(n[0], n[1], n[2]));
}

static void
do_bare_sampler(void)
{
   add(glsl_bare_sampler_type());
}

static void
do_bare_shadow_sampler(void)
{
   add(glsl_bare_shadow_sampler_type());
}

static void
do_void(void)
{
   add(glsl_void_type());
}

static void
do_atomic_uint(void)
{
   add(glsl_atomic_uint_type());
}

/* Declarations */

static void
do_variable(void)
{
   READ_NUMBERS(n, 3);
   nir_function_impl *impl = object(n[0]);
   const char *name = read_text(shader);
   const struct glsl_type *type = object(n[1]);
   add(impl ? nir_local_variable_create(impl, type, name) : nir_variable_create(shader, n[2], type, name));
}

static void
do_function(void)
{
   add(nir_function_create(shader, read_text(shader)));
}

static void
do_impl(void)
{
   add(nir_function_impl_create(read_object()));
}

/* Instructions. The command for one with a result starts with its components, bit size and index. */

static void
add_instr(nir_instr *instr)
{
   _mesa_hash_table_insert(instr_numbers, instr, (void *)add(instr));
}

#ifdef IRVAL_HAS_NIR_DEST
#define INIT_RESULT(made, size) nir_ssa_dest_init(&made->instr, (nir_dest *)&made->dest, size[0], size[1], NULL)
#else
#define INIT_RESULT(made, size) nir_def_init(&made->instr, &made->def, size[0], size[1])
#endif

static void
add_value(nir_instr *instr, const uint64_t result[3])
{
   nir_instr_def(instr)->index = result[2];
   add_instr(instr);
}

static void
read_source(nir_src *source)
{
   struct pending_source *pending = util_dynarray_grow(&pending_sources, struct pending_source, 1);
   *pending = (struct pending_source){ source, read_number() };
}

static void
do_const(void)
{
   READ_NUMBERS(result, 3);
   nir_load_const_instr *load = nir_load_const_instr_create(shader, result[0], result[1]);
   for (unsigned i = 0; i < result[0]; i++)
      load->value[i] = nir_const_value_for_raw_uint(read_number(), result[1]);
   add_value(&load->instr, result);
}

static void
do_undef(void)
{
   READ_NUMBERS(result, 3);
   add_value(&nir_undef_instr_create(shader, result[0], result[1])->instr, result);
}

static void
do_alu(void)
{
   READ_NUMBERS(result, 3);
   nir_alu_instr *alu = nir_alu_instr_create(shader, read_number());
   INIT_RESULT(alu, result);
   for (unsigned i = 0; i < nir_op_infos[alu->op].num_inputs; i++) {
      read_source(&alu->src[i].src);
      uint64_t swizzle = read_number(); /* Four bits for each channel. */
      for (unsigned channel = 0; channel < NIR_MAX_VEC_COMPONENTS; channel++, swizzle >>= 4)
         alu->src[i].swizzle[channel] = swizzle & 15;
   }
#ifdef IRVAL_HAS_NIR_DEST
   alu->dest.write_mask = nir_component_mask(result[0]);
#endif
   add_value(&alu->instr, result);
}

static void
do_intrinsic(void)
{
   READ_NUMBERS(result, 3);
   nir_intrinsic_instr *intrinsic = nir_intrinsic_instr_create(shader, read_number());
   intrinsic->num_components = read_number();
   const nir_intrinsic_info *info = &nir_intrinsic_infos[intrinsic->intrinsic];
   for (unsigned i = 0; i < info->num_srcs; i++)
      read_source(&intrinsic->src[i]);
   if (info->has_dest) {
      INIT_RESULT(intrinsic, result);
      add_value(&intrinsic->instr, result);
   } else {
      add_instr(&intrinsic->instr);
   }
}

static void
do_tex(void)
{
   READ_NUMBERS(result, 3);
   nir_tex_instr *tex = nir_tex_instr_create(shader, read_number());
   INIT_RESULT(tex, result);
   for (unsigned i = 0; i < tex->num_srcs; i++) {
      read_source(&tex->src[i].src);
      tex->src[i].src_type = read_number();
   }
   add_value(&tex->instr, result);
}

static void
do_deref(void)
{
   READ_NUMBERS(result, 3);
   nir_deref_instr *deref = nir_deref_instr_create(shader, read_number());
   INIT_RESULT(deref, result);
   if (deref->deref_type != nir_deref_type_var)
      read_source(&deref->parent);
   if (deref->deref_type == nir_deref_type_array || deref->deref_type == nir_deref_type_ptr_as_array)
      read_source(&deref->arr.index);
   add_value(&deref->instr, result);
}

static void
do_phi(void)
{
   READ_NUMBERS(result, 3);
   nir_phi_instr *phi = nir_phi_instr_create(shader);
   INIT_RESULT(phi, result);
   add_value(&phi->instr, result);
}

static void
do_jump(void)
{
   add_instr(&nir_jump_instr_create(shader, read_number())->instr);
}

static void
do_call(void)
{
   nir_call_instr *call = nir_call_instr_create(shader, read_object());
   for (unsigned i = 0; i < call->num_params; i++)
      read_source(&call->params[i]);
   add_instr(&call->instr);
}

/* Control flow. Mesa splits blocks and edits phis as it is built, so it is built empty, and then filled. */

static void
do_body(void)
{
   util_dynarray_foreach(&pending_sources, struct pending_source, pending)
      *pending->source = nir_src_for_ssa(nir_instr_def(object(pending->instr)));
   util_dynarray_clear(&pending_sources);

   nir_function_impl *impl = read_object();
   builder = (nir_builder){ .shader = shader, .impl = impl, .cursor = nir_after_cf_list(&impl->body) };
}

static void
do_if(void)
{
   add(nir_push_if(&builder, nir_instr_def(read_object())));
}

static void
do_else(void)
{
   nir_push_else(&builder, read_object());
}

static void
do_loop(void)
{
   add(nir_push_loop(&builder));
}

static void
do_continue(void)
{
#ifdef IRVAL_HAS_CONTINUE_LIST
   nir_loop *loop = read_object();
   nir_loop_add_continue_construct(loop);
   builder.cursor = nir_before_cf_list(&loop->continue_list);
#endif
}

static void
do_leave(void)
{
   builder.cursor = nir_after_cf_node(read_object());
}

static void
do_blocks(void)
{
   nir_foreach_block(block, builder.impl)
      add(block);
   add(builder.impl->end_block);
}

static void
do_place(void)
{
   nir_block *block = read_object();
   for (size_t count = read_number(); count > 0; count--)
      nir_instr_insert(nir_after_block(block), read_object());
}

static void
do_incoming(void)
{
   READ_NUMBERS(n, 3);
   nir_def *value = nir_instr_def(object(n[2]));
#ifdef IRVAL_HAS_NIR_DEST
   nir_phi_src *source = nir_phi_instr_add_src(object(n[0]), object(n[1]), nir_src_for_ssa(value));
#else
   nir_phi_src *source = nir_phi_instr_add_src(object(n[0]), object(n[1]), value);
#endif
   list_addtail(&source->src.use_link, &value->uses);
}

static void
do_lower_continues(void)
{
#ifdef IRVAL_HAS_CONTINUE_LIST
   nir_lower_continue_constructs(shader);
#endif
}

#define COMMAND(name) { #name, do_##name }

static const struct {
   const char *name;
   void (*run)(void);
} commands[] = {
   COMMAND(set), COMMAND(select), COMMAND(text), COMMAND(link), COMMAND(bytes),
   COMMAND(const), COMMAND(undef), COMMAND(alu), COMMAND(intrinsic), COMMAND(tex), COMMAND(deref), COMMAND(phi),
   COMMAND(jump), COMMAND(call),
   COMMAND(body), COMMAND(if), COMMAND(else), COMMAND(loop), COMMAND(continue), COMMAND(leave), COMMAND(blocks),
   COMMAND(place), COMMAND(incoming), COMMAND(lower_continues),
   COMMAND(numeric), COMMAND(array), COMMAND(struct), COMMAND(sampler), COMMAND(texture),
   COMMAND(image), COMMAND(bare_sampler), COMMAND(bare_shadow_sampler), COMMAND(void), COMMAND(atomic_uint),
   COMMAND(variable), COMMAND(function), COMMAND(impl),
};

/* Reads the stage, and then commands up to `end`. Object 0 is null, 1 the compiler options and 2 the shader. */
nir_shader *
load_shader(void)
{
   static nir_shader_compiler_options options;

   glsl_type_singleton_init_or_ref();
   instr_numbers = _mesa_pointer_hash_table_create(NULL);
#ifdef IRVAL_HAS_INFO_PARAMETER
   shader = nir_shader_create(NULL, read_number(), &options, NULL);
#else
   shader = nir_shader_create(NULL, read_number(), &options);
#endif
   add(NULL);
   add(&options);
   add(shader);

   for (const char *name; strcmp(name = read_word(), "end");) {
      unsigned i = 0;
      while (strcmp(commands[i].name, name))
         i++;
      commands[i].run();
   }
   return shader;
}
