/* Runs one invocation. All that it loads and stores is bytes in named regions, such as "ssbo[0]". */
struct evaluator {
   using value = std::array<nir_const_value, NIR_MAX_VEC_COMPONENTS>;
   static constexpr uint64_t unwritten = 0xcdcdcdcdcdcdcdcd;

   std::map<std::pair<std::string, uint64_t>, uint8_t> memory;
   std::map<nir_def *, value> values;

   void write(const std::string &region, uint64_t offset, unsigned size, uint64_t bits)
   {
      for (unsigned i = 0; i < size; i++)
         memory[{region, offset + i}] = bits >> (8 * i);
   }

   uint64_t read(const std::string &region, uint64_t offset, unsigned size)
   {
      uint64_t bits = 0;
      for (unsigned i = 0; i < size; i++) {
         auto found = memory.find({region, offset + i});
         bits |= (found == memory.end() ? unwritten & 0xff : found->second) << (8 * i);
      }
      return bits;
   }

   double read_float(const std::string &region, uint64_t offset, unsigned size)
   {
      uint64_t bits = read(region, offset, size);
      return nir_const_value_as_float(nir_const_value_for_raw_uint(bits, 8 * size), 8 * size);
   }

   uint64_t scalar(nir_src src)
   {
      return nir_const_value_as_uint(values[src.ssa][0], src.ssa->bit_size);
   }

   std::string path_of(nir_deref_instr *deref)
   {
      if (deref->deref_type == nir_deref_type_var)
         return deref->var->name ? deref->var->name : "";
      nir_deref_instr *parent = nir_deref_instr_parent(deref);
      if (deref->deref_type == nir_deref_type_struct)
         return path_of(parent) + "." + glsl_get_struct_elem_name(parent->type, deref->strct.index);
      return path_of(parent) + "[" + std::to_string(scalar(deref->arr.index)) + "]";
   }

   /* The last source is the offset. Those before it, but for a store's data, select the region. */
   std::pair<std::string, uint64_t> place_of(nir_intrinsic_instr *intr)
   {
      const nir_intrinsic_info &info = nir_intrinsic_infos[intr->intrinsic];
      if (intr->intrinsic == nir_intrinsic_load_deref || intr->intrinsic == nir_intrinsic_store_deref)
         return {path_of(nir_src_as_deref(intr->src[0])), 0};

      std::string region = strchr(info.name, '_') + 1;
      for (unsigned i = info.has_dest ? 0 : 1; i + 1 < info.num_srcs; i++)
         region += "[" + std::to_string(scalar(intr->src[i])) + "]";
      uint64_t offset = info.num_srcs ? scalar(intr->src[info.num_srcs - 1]) : 0;
      if (nir_intrinsic_has_base(intr))
         offset += nir_intrinsic_base(intr);
      if (nir_intrinsic_has_component(intr))
         offset = 16 * offset + 4 * nir_intrinsic_component(intr);
      return {region, offset};
   }

   void run_intrinsic(nir_intrinsic_instr *intr)
   {
      if (intr->intrinsic == nir_intrinsic_barrier)
         return;
      const nir_intrinsic_info &info = nir_intrinsic_infos[intr->intrinsic];
      bool is_load = !strncmp(info.name, "load_", 5);
      ASSERT_TRUE(is_load || nir_intrinsic_has_write_mask(intr)) << "cannot evaluate " << info.name;

      auto [region, offset] = place_of(intr);
      nir_def *data = is_load ? &intr->def : intr->src[intr->intrinsic == nir_intrinsic_store_deref].ssa;
      unsigned size = DIV_ROUND_UP(data->bit_size, 8);
      for (unsigned c = 0; c < data->num_components; c++, offset += size) {
         if (is_load)
            values[data][c] = nir_const_value_for_raw_uint(read(region, offset, size), data->bit_size);
         else if (nir_intrinsic_write_mask(intr) & BITFIELD_BIT(c))
            write(region, offset, size, nir_const_value_as_uint(values[data][c], data->bit_size));
      }
   }

   void run_alu(nir_alu_instr *instr, unsigned float_controls)
   {
      const nir_op_info &info = nir_op_infos[instr->op];
      unsigned bit_size = nir_alu_type_get_type_size(info.output_type) ? 0 : instr->def.bit_size;
      value operands[NIR_ALU_MAX_INPUTS] = {};
      nir_const_value *srcs[NIR_ALU_MAX_INPUTS];
      for (unsigned i = 0; i < info.num_inputs; i++) {
         if (!bit_size && !nir_alu_type_get_type_size(info.input_types[i]))
            bit_size = instr->src[i].src.ssa->bit_size;
         for (unsigned c = 0; c < nir_ssa_alu_instr_src_components(instr, i); c++)
            operands[i][c] = values[instr->src[i].src.ssa][instr->src[i].swizzle[c]];
         srcs[i] = operands[i].data();
      }
      evaluate(nir_eval_const_opcode, instr->op, values[&instr->def].data(), instr->def.num_components,
               bit_size ? bit_size : 32, srcs, float_controls);
   }

   /* Newer Mesa takes a mask of poisoned components too. */
   template <typename Function, typename... Rest>
   static void evaluate(Function function, nir_op op, nir_const_value *result, Rest... rest)
   {
      if constexpr (std::is_invocable_v<Function, nir_op, nir_const_value *, Rest...>)
         function(op, result, rest...);
      else
         function(op, result, nullptr, rest...);
   }

   void run_block(nir_block *block, nir_block *previous, unsigned float_controls)
   {
      std::map<nir_def *, value> incoming;
      nir_foreach_phi(phi, block)
         incoming[&phi->def] = values[nir_phi_get_src_from_block(phi, previous)->src.ssa];
      for (const auto &[def, bits] : incoming)
         values[def] = bits;

      nir_foreach_instr(instr, block) {
         if (instr->type == nir_instr_type_alu) {
            run_alu(nir_instr_as_alu(instr), float_controls);
         } else if (instr->type == nir_instr_type_intrinsic) {
            run_intrinsic(nir_instr_as_intrinsic(instr));
         } else if (instr->type == nir_instr_type_load_const) {
            nir_load_const_instr *load = nir_instr_as_load_const(instr);
            std::copy_n(load->value, load->def.num_components, values[&load->def].begin());
         } else if (instr->type == nir_instr_type_undef) {
            nir_def *def = &nir_instr_as_undef(instr)->def;
            values[def].fill(nir_const_value_for_raw_uint(unwritten, def->bit_size));
         }
      }
   }

   void run(nir_function_impl *impl)
   {
      nir_block *previous = NULL, *block = nir_start_block(impl);
      for (unsigned count = 0; block != impl->end_block; count++) {
         ASSERT_LT(count, 100000u) << "the shader does not end";
         run_block(block, previous, impl->function->shader->info.float_controls_execution_mode);
         nir_if *branch = nir_block_ends_in_jump(block) ? NULL : nir_block_get_following_if(block);
         previous = block;
         block = block->successors[branch && !scalar(branch->condition)];
      }
   }
};
