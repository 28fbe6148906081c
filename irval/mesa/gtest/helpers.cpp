/* nir_channel() and its like would add a mov for each swizzle. */
struct swizzled {
   nir_def *def;
   const char *channels;
};

/* Builds one ALU instruction, whose sources may have swizzles. */
nir_def *alu(nir_op op, unsigned num_components, unsigned bit_size, std::vector<swizzled> srcs)
{
   nir_alu_instr *instr = nir_alu_instr_create(b->shader, op);
   for (unsigned i = 0; i < srcs.size(); i++)
      instr->src[i].src = nir_src_for_ssa(srcs[i].def);
   nir_builder_alu_instr_finish_and_insert(b, instr);
   instr->def.num_components = num_components;
   instr->def.bit_size = bit_size;

   for (unsigned i = 0; i < srcs.size(); i++) {
      const char *letters = srcs[i].def->num_components > 4 ? "abcdefghijklmnop" : "xyzw";
      for (unsigned c = 0; srcs[i].channels && srcs[i].channels[c]; c++)
         instr->src[i].swizzle[c] = strchr(letters, srcs[i].channels[c]) - letters;
   }
   return &instr->def;
}

/* Builds a constant from the bits of its components. */
nir_def *imm_bits(unsigned bit_size, std::vector<uint64_t> components)
{
   nir_const_value values[NIR_MAX_VEC_COMPONENTS] = {};
   for (unsigned i = 0; i < components.size(); i++)
      values[i] = nir_const_value_for_raw_uint(components[i], bit_size);
   return nir_build_imm(b, components.size(), bit_size, values);
}

/* nir_undef() would put it at the top of the function. */
nir_def *undef_here(unsigned num_components, unsigned bit_size)
{
   nir_undef_instr *undef = nir_undef_instr_create(b->shader, num_components, bit_size);
   nir_builder_instr_insert(b, &undef->instr);
   return &undef->def;
}

/* A phi's result can be used at once. The phi is inserted when its predecessors exist. */
nir_phi_instr *create_phi(unsigned num_components, unsigned bit_size)
{
   nir_phi_instr *phi = nir_phi_instr_create(b->shader);
   nir_def_init(&phi->instr, &phi->def, num_components, bit_size);
   return phi;
}

/* Blocks are given by their numbers, as Mesa prints them. */
void insert_phi(nir_phi_instr *phi, unsigned block, std::vector<std::pair<unsigned, nir_def *>> srcs)
{
   std::vector<nir_block *> blocks;
   nir_foreach_block(each, b->impl)
      blocks.push_back(each);
   for (const auto &[pred, def] : srcs)
      nir_phi_instr_add_src(phi, blocks[pred], def);
   nir_instr_insert(nir_after_phis(blocks[block]), &phi->instr);
}

/* The initializer of a scalar or a vector, from the bits of its components. */
nir_constant *vector_constant(unsigned bit_size, std::vector<uint64_t> components)
{
   nir_constant *constant = rzalloc(b->shader, nir_constant);
   for (unsigned i = 0; i < components.size(); i++)
      constant->values[i] = nir_const_value_for_raw_uint(components[i], bit_size);
   return constant;
}

/* The initializer of a matrix, an array or a struct. */
nir_constant *composite_constant(bool is_null, std::vector<nir_constant *> elements)
{
   nir_constant *constant = rzalloc(b->shader, nir_constant);
   constant->is_null_constant = is_null;
   constant->num_elements = elements.size();
   constant->elements = ralloc_array(constant, nir_constant *, elements.size());
   std::copy(elements.begin(), elements.end(), constant->elements);
   return constant;
}

/* Converts to a callback of any type, which always returns N. */
template <long N> struct returning {
   template <typename Result, typename... Args> using callback = Result (*)(Args...);
   template <typename Result, typename... Args> operator callback<Result, Args...>() const
   {
      return [](Args...) { return (Result)N; };
   }
};

std::vector<nir_instr *> all_instrs()
{
   std::vector<nir_instr *> instrs;
   nir_foreach_function_impl(impl, b->shader) {
      nir_foreach_block_unstructured(block, impl) {
         nir_foreach_instr(instr, block)
            instrs.push_back(instr);
      }
   }
   return instrs;
}

unsigned count_alu(nir_op op)
{
   unsigned count = 0;
   for (nir_instr *instr : all_instrs())
      count += instr->type == nir_instr_type_alu && nir_instr_as_alu(instr)->op == op;
   return count;
}

unsigned count_intrinsics(nir_intrinsic_op op)
{
   unsigned count = 0;
   for (nir_instr *instr : all_instrs())
      count += instr->type == nir_instr_type_intrinsic && nir_instr_as_intrinsic(instr)->intrinsic == op;
   return count;
}

/* Ends the program if it lives for too long. */
struct deadline {
   std::promise<void> met;
   std::future<void> watcher;

   deadline(unsigned seconds)
   {
      watcher = std::async(std::launch::async, [seconds, done = met.get_future()] {
         if (done.wait_for(std::chrono::seconds(seconds)) == std::future_status::timeout) {
            fprintf(stderr, "The test has hung.\n");
            abort();
         }
      });
   }

   ~deadline()
   {
      met.set_value();
   }
};

/* A printed shader from `start` on, without comments, and numbered in the order of the text. */
std::string code_of(const char *text, const char *start)
{
   std::string code;
   std::map<unsigned long, size_t> numbers;
   for (const char *next = strstr(text, start); next && *next;) {
      if (!strncmp(next, "\nimpl ", 6))
         numbers.clear();
      if (!strncmp(next, "//", 2)) {
         next += strcspn(next, "\n");
      } else if ((*next == '%' || *next == '#') && isdigit((unsigned char)next[1])) {
         char *end;
         unsigned long number = strtoul(next + 1, &end, 10);
         if (*next == '%')
            code += "%" + std::to_string(numbers.emplace(number, numbers.size()).first->second);
         next = end;
      } else if (isspace((unsigned char)*next)) {
         next++;
      } else {
         code += *next++;
      }
   }
   return code;
}

std::string current_code(const char *start)
{
   return code_of(nir_shader_as_str(b->shader, b->shader), start);
}
