/* Reading a request. irval wrote it, so it is not checked. */
#include "shim.h"

static char *rest;

void
start_request(char *request)
{
   rest = request;
}

const char *
read_word(void)
{
   return strsep(&rest, " ");
}

uint64_t
read_number(void)
{
   return strtoull(read_word(), NULL, 10);
}

/* A text is `x` and then its bytes in hexadecimal, or `-` for none. */
char *
read_text(void *owner)
{
   const char *word = read_word();
   if (*word++ == '-')
      return NULL;

   size_t length = strlen(word) / 2;
   char *text = rzalloc_size(owner, length + 1);
   for (size_t i = 0; i < length; i++)
      text[i] = strtoul((char[]){ word[2 * i], word[2 * i + 1], 0 }, NULL, 16);
   return text;
}
