// Generated from the Python package by `make typescript-types`. Do not edit.

export const VERSION = "0.1.0";
export const TOKEN_TYPE = "onplan-intent-v1+jwt";
export const ATTESTATION_TYPE = "onplan-call-v1+jwt";
export const ATTESTATION_KEY = "onplan/attestation";
export const LONGEST_TTL = 315360000;
export const MAX_NOTE_CHARS = 2000;
export const ATTESTATION_SKEW_SECONDS = 30;
export const ATTESTED_ROUND_SECONDS = 3600;
export const MAX_ATTESTATION_CHARS = 65536;
export const MAX_ARGUMENT_BYTES = 33554432;
export const MAX_CONFIG_BYTES = 16777216;
export const MAX_DEPTH = 100;
export const MAX_INPUT_ROUNDS = 16;
export const MAX_INTEGER_DIGITS = 4300;
export const MAX_MESSAGE_BYTES = 67108864;
export const MAX_NAME_CHARS = 256;
export const MAX_PLAN_BYTES = 33554432;
export const MAX_REQUEST_BYTES = 35651584;
export const MAX_TOKEN_CHARS = 8192;
export const MAX_CLOCK_SKEW_SECONDS = 900;
export const TOOL_FORMATS = [
  "mcp",
  "openai",
  "openai-responses",
  "anthropic",
  "gemini",
  "portable"
] as const;
export const MASK = "[redacted]";
export const SECRET_NAME_PATTERN = "(?:^|_)(?:pass|passwd|password|passphrase|pwd|pat|secret|token|auth|authorization|cookie|credentials?|secrets|passwords|(?:api|access|private|secret|signing)_?keys?|cvv|ssn|otp)(?:_(?:confirm|confirmation|value|new|old|[0-9]))?$";
export const PLAIN_HEADER_PATTERN = "accept(?:-\\w+)?|content-type|user-agent|origin|referer|.*-version|x-mcp-(?:toolsets|tools|readonly)";
export const INHERITED_VARIABLES = [
  "ANDROID_HOME",
  "ASDF_DATA_DIR",
  "ASDF_DIR",
  "AWS_DEFAULT_REGION",
  "AWS_PROFILE",
  "AWS_REGION",
  "BROWSER",
  "BUN_INSTALL",
  "CARGO_HOME",
  "CHROME_BIN",
  "CHROME_PATH",
  "CLOUDSDK_ACTIVE_CONFIG_NAME",
  "CONDA_PREFIX",
  "CONTAINER_CONNECTION",
  "CURL_CA_BUNDLE",
  "DBUS_SESSION_BUS_ADDRESS",
  "DENO_DIR",
  "DEVELOPER_DIR",
  "DISPLAY",
  "DOCKER_API_VERSION",
  "DOCKER_CERT_PATH",
  "DOCKER_CONFIG",
  "DOCKER_CONTEXT",
  "DOCKER_DEFAULT_PLATFORM",
  "DOCKER_TLS",
  "DOCKER_TLS_VERIFY",
  "DOTNET_ROOT",
  "GEM_HOME",
  "GEM_PATH",
  "GOPATH",
  "GOROOT",
  "HOME",
  "JAVA_HOME",
  "KUBECONFIG",
  "LANG",
  "LANGUAGE",
  "LD_LIBRARY_PATH",
  "LOGNAME",
  "MISE_DATA_DIR",
  "NODE_EXTRA_CA_CERTS",
  "NODE_PATH",
  "NVM_DIR",
  "PATH",
  "PLAYWRIGHT_BROWSERS_PATH",
  "PNPM_HOME",
  "PUPPETEER_CACHE_DIR",
  "PUPPETEER_EXECUTABLE_PATH",
  "PYENV_ROOT",
  "PYENV_VERSION",
  "PYTHONPATH",
  "REQUESTS_CA_BUNDLE",
  "RUSTUP_HOME",
  "SHELL",
  "SSL_CERT_DIR",
  "SSL_CERT_FILE",
  "TERM",
  "TMPDIR",
  "TZ",
  "USER",
  "UV_CACHE_DIR",
  "UV_PYTHON_INSTALL_DIR",
  "UV_TOOL_DIR",
  "VIRTUAL_ENV",
  "VOLTA_HOME",
  "WAYLAND_DISPLAY",
  "XAUTHORITY",
  "XDG_CACHE_HOME",
  "XDG_CONFIG_DIRS",
  "XDG_CONFIG_HOME",
  "XDG_CURRENT_DESKTOP",
  "XDG_DATA_DIRS",
  "XDG_DATA_HOME",
  "XDG_RUNTIME_DIR",
  "XDG_SESSION_TYPE",
  "XDG_STATE_HOME"
] as const;
export const INHERITED_ADDRESSES = [
  "ALL_PROXY",
  "HTTPS_PROXY",
  "HTTP_PROXY",
  "NO_PROXY",
  "CONTAINER_HOST",
  "DOCKER_HOST",
  "NPM_CONFIG_REGISTRY",
  "PIP_INDEX_URL",
  "UV_DEFAULT_INDEX",
  "UV_INDEX_URL"
] as const;
export const UNRECORDED = "The call ran, but its result is withheld, since onplan could not record what it holds. Do not repeat the call. Tell the user to run `onplan status`.";
