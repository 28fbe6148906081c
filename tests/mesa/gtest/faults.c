/* Callbacks for nir_shader_lower_instructions, each with a fault that a pass might have. MENDED turns them off. */

static bool
is_add(const nir_instr *instr, const void *data)
{
   return instr->type == nir_instr_type_alu && nir_instr_as_alu(instr)->op == nir_op_iadd && !getenv("MENDED");
}

static nir_def *
subtracts(nir_builder *b, nir_instr *instr, void *data)
{
   nir_instr_as_alu(instr)->op = nir_op_isub;
   return NIR_LOWER_INSTR_PROGRESS;
}

static nir_def *
corrupts(nir_builder *b, nir_instr *instr, void *data)
{
   nir_instr_as_alu(instr)->op = nir_op_ieq;
   return NIR_LOWER_INSTR_PROGRESS;
}

static nir_def *
hides(nir_builder *b, nir_instr *instr, void *data)
{
   nir_local_variable_create(b->impl, glsl_int_type(), "hidden");
   return NULL;
}

static nir_def *
hangs(nir_builder *b, nir_instr *instr, void *data)
{
   while (!getenv("MENDED"))
      continue;
   return NULL;
}

static nir_def *
branches(nir_builder *b, nir_instr *instr, void *data)
{
   nir_pop_if(b, nir_push_if(b, nir_imm_true(b)));
   return NIR_LOWER_INSTR_PROGRESS;
}
