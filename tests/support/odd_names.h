#pragma once

#include <string>
#include <vector>

namespace skewless::test {

// A name that some format could take for more than text.
struct OddName {
  std::string raw;
  std::string shown = raw;  // after bytes that are no text have been escaped
};

inline std::vector<OddName> odd_names() {
  return {{"say \"hi\" \\ 'there'"},
          {"semi;colon 12"},
          {"two\nlines\x1b[31m", "two\\x0alines\\x1b[31m"},
          {"cut \xe2\x82", "cut \\xe2\\x82"},
          {"0xdeadbeef"},
          {"script.js:12"},
          {"f (in libfake.so) (a:b"},
          {"g (http://x/y.js:1:2)"},
          {"line\u2028separator"},
          {"safe\xe2\x80\xaegpj.exe\xe2\x80\xac", "safe\\u202egpj.exe\\u202c"},
          {"GeckoMain"},
          {"__proto__"},
          {"</script><script>document.title='taken'</script>"},
          {"<img src=x onerror=\"document.title='taken'\"><!--"},
          {"std::map<int, char>& operator&&(&amp;)"}};
}

}  // namespace skewless::test
