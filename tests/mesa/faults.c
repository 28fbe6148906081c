/* Filters for nir_lower_alu_to_scalar, each with a fault that a pass might have. */

static bool
asserts(const nir_instr *instr, const void *data)
{
   assert(nir_instr_as_alu(instr)->op != nir_op_imul);
   return false;
}

static bool
crashes(const nir_instr *instr, const void *data)
{
   return *(volatile bool *)data;
}

static bool
hangs(const nir_instr *instr, const void *data)
{
   while (true)
      continue;
}

static bool
corrupts(const nir_instr *instr, const void *data)
{
   nir_alu_instr *alu = nir_instr_as_alu(instr);
   if (alu->op == nir_op_imul)
      alu->op = nir_op_ieq;
   return false;
}

static bool
hides(const nir_instr *instr, const void *data)
{
   nir_instr_as_alu(instr)->no_signed_wrap = true;
   return false;
}

static bool
counts(const nir_instr *instr, const void *data)
{
   static int calls;
   printf("call %d\n", ++calls);
   return false;
}
