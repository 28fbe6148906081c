/* What a dying worker can still tell: which functions were running, and which instructions they had in hand. */
#include <execinfo.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "shim.h"

#define MOST_FRAMES 24
#define MOST_STACK_WORDS 8192

void **watched_frame;

/* This uses no stream and no heap, since the worker may have died inside either. */
static void
say(const char *format, size_t number)
{
   char text[32];
   if (write(fileno(report), text, snprintf(text, sizeof(text), format, number)) < 0)
      _exit(1);
}

static void **
stack_pointer(const ucontext_t *context)
{
#if defined(__x86_64__)
   return (void **)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
   return (void **)context->uc_mcontext.sp;
#else
   return watched_frame;
#endif
}

/* Lists the instructions that the stack points to, innermost first. */
static __attribute__((no_sanitize_address)) void
report_held_instrs(const ucontext_t *context)
{
   say("\nheld", 0);
   for (void **word = MAX2(stack_pointer(context), watched_frame - MOST_STACK_WORDS); word < watched_frame; word++) {
      struct hash_entry *entry = *word ? _mesa_hash_table_search(instr_numbers, *word) : NULL;
      if (entry)
         say(" %zu", (size_t)entry->data);
   }
}

static void
report_crash(int signal, siginfo_t *info, void *context)
{
   if (watched_frame && instr_numbers)
      report_held_instrs(context);

   void *frames[MOST_FRAMES];
   int count = backtrace(frames, MOST_FRAMES);
   say("\nframes", 0);
   for (int i = 0; i < count; i++)
      say(" %#zx", (size_t)frames[i]);
   say("\n", 0);
   raise(signal);
}

void
watch_for_crashes(void)
{
   static char stack[1 << 17]; /* The usual one may be what overflowed. */
   sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
   backtrace((void *[1]){ NULL }, 1); /* Its first call loads a library, which is unsafe in a handler. */

   const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF, SIGALRM };
   const struct sigaction action = {
      .sa_sigaction = report_crash,
      .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER,
   };
   for (unsigned i = 0; i < ARRAY_SIZE(signals); i++) {
      struct sigaction earlier;
      sigaction(signals[i], NULL, &earlier);
      if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) /* A sanitizer's has more to say. */
         sigaction(signals[i], &action, NULL);
   }
}
