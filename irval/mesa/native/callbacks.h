/* Callbacks that a call of a pass may name. Mesa's own, such as glsl_get_natural_size_align_bytes, work too. */

static inline int
type_size_vec4(const struct glsl_type *type, bool bindless)
{
   return glsl_count_vec4_slots(type, false, bindless);
}

static inline int
type_size_dwords(const struct glsl_type *type, bool bindless)
{
   return glsl_count_dword_slots(type, bindless);
}
