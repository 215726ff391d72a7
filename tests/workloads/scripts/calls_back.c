/* An add-on for Node, with callBack(function). It declares the little of Node-API that it uses. */
#include <stddef.h>

typedef void* value;
int napi_get_cb_info(void* env, void* info, size_t* count, value* arguments, value* self, void** data);
int napi_call_function(void* env, value self, value function, size_t count, const value* arguments, value* result);
int napi_create_function(void* env, const char* name, size_t length, value (*function)(void*, void*), void* data,
                         value* result);
int napi_set_named_property(void* env, value object, const char* name, value property);

static value addon_calls_back(void* env, void* info) {
  size_t count = 1;
  value function = NULL, self = NULL, result = NULL;
  napi_get_cb_info(env, info, &count, &function, &self, NULL);
  napi_call_function(env, self, function, 0, NULL, &result);
  return result;
}

value napi_register_module_v1(void* env, value exports) {
  value function = NULL;
  napi_create_function(env, NULL, 0, addon_calls_back, NULL, &function);
  napi_set_named_property(env, exports, "callBack", function);
  return exports;
}
