/* assembly SECONDS CASE...: works in libraries' hand-written assembly. With 0 seconds it does each case once, on little
 * data. A case is "gmp", "printf", "rsa", or the name of one of OpenSSL's digests or ciphers. */
#include <gmp.h>
#include <openssl/bn.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

static unsigned char input[1 << 14];
static unsigned char output[sizeof input + 64];
static int bytes = sizeof input;

/* A test that steps through the work begins here, past the libraries' own preparations. */
FRAME void work_begins(void) { __asm__ volatile(""); }
FRAME void work_ends(void) { __asm__ volatile("nop"); }

FRAME void multiply(void) {
  mpz_t left, right, product;
  mpz_inits(left, right, product, NULL);
  mpz_import(left, (size_t)bytes / 3, 1, 1, 0, 0, input);
  mpz_import(right, (size_t)bytes / 4, 1, 1, 0, 0, input + 1);
  work_begins();
  mpz_mul(product, left, right);
  mpz_mul(product, right, right);
  mpz_tdiv_qr(product, left, product, left);
  work_ends();
  mpz_clears(left, right, product, NULL);
}

FRAME void print_huge(void) {
  work_begins();
  snprintf((char*)output, sizeof output, bytes == sizeof input ? "%.300f" : "%.20g", 1.2345e300);
  work_ends();
}

FRAME void exponentiate(void) {
  BN_CTX* context = BN_CTX_new();
  BIGNUM* base = BN_bin2bn(input + 1, 20, NULL);
  BIGNUM* power = BN_bin2bn(input + 2, bytes / 256, NULL);
  /* Each size of number has its own code. */
  static const int sizes[] = {24, 96, 128};
  for (int i = 0; i < 3; ++i) {
    BIGNUM* modulus = BN_bin2bn(input, sizes[i], NULL);
    BN_set_bit(modulus, 0);
    BN_MONT_CTX* montgomery = BN_MONT_CTX_new();
    BN_MONT_CTX_set(montgomery, modulus, context);
    work_begins();
    BN_mod_exp_mont(base, base, power, modulus, context, montgomery);
    work_ends();
    BN_MONT_CTX_free(montgomery);
    BN_free(modulus);
  }
  BN_free(base), BN_free(power), BN_CTX_free(context);
}

FRAME void digest(const EVP_MD* kind) {
  EVP_MD_CTX* context = EVP_MD_CTX_new();
  EVP_DigestInit(context, kind);
  work_begins();
  EVP_DigestUpdate(context, input, (size_t)bytes);
  work_ends();
  EVP_MD_CTX_free(context);
}

FRAME void cipher(const EVP_CIPHER* kind) {
  for (int encrypts = 0; encrypts < 2; ++encrypts) {
    EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
    int written = 0;
    if (!EVP_CipherInit(context, kind, input, input + 64, encrypts)) abort();
    work_begins();
    EVP_CipherUpdate(context, output, &written, input, bytes);
    work_ends();
    EVP_CIPHER_CTX_free(context);
  }
}

int main(int count, char** arguments) {
  const double seconds = count > 1 ? strtod(arguments[1], NULL) : 0;
  if (seconds == 0) bytes = 1024 + 80;
  for (size_t i = 0; i < sizeof input; ++i) input[i] = (unsigned char)(i * 37 + 201);
  for (int i = 2; i < count; ++i) {
    const char* name = arguments[i];
    const EVP_MD* a_digest = EVP_get_digestbyname(name);
    const EVP_CIPHER* a_cipher = EVP_get_cipherbyname(name);
    const double end = thread_cpu_seconds() + seconds;
    do {
      for (int round = seconds == 0 ? 1 : 20; round > 0; --round) {
        if (strcmp(name, "gmp") == 0)
          multiply();
        else if (strcmp(name, "printf") == 0)
          print_huge();
        else if (strcmp(name, "rsa") == 0)
          exponentiate();
        else if (a_digest)
          digest(a_digest);
        else if (a_cipher)
          cipher(a_cipher);
        else
          return 2;
      }
    } while (thread_cpu_seconds() < end);
  }
  return 0;
}
