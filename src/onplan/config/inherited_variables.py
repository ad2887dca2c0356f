"""The variables of onplan's environment that a server's process inherits. None of them holds a secret."""

import re

_BASICS = (
    *("HOME", "LANG", "LANGUAGE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME", "XDG_DATA_DIRS", "XDG_DATA_HOME", "XDG_STATE_HOME"),
)
_CERTIFICATES = ("CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE")
_DESKTOP = (
    *("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
    *("XDG_CURRENT_DESKTOP", "XDG_RUNTIME_DIR", "XDG_SESSION_TYPE"),
)
_BROWSERS = (
    *("BROWSER", "CHROME_BIN", "CHROME_PATH"),
    *("PLAYWRIGHT_BROWSERS_PATH", "PUPPETEER_CACHE_DIR", "PUPPETEER_EXECUTABLE_PATH"),
)
_CONTAINERS = (
    *("CONTAINER_CONNECTION", "DOCKER_API_VERSION", "DOCKER_CERT_PATH", "DOCKER_CONFIG", "DOCKER_CONTEXT"),
    *("DOCKER_DEFAULT_PLATFORM", "DOCKER_TLS", "DOCKER_TLS_VERIFY"),
)
# Without these, a server would act on the default cluster or account instead of the chosen one.
_ACCOUNTS = ("AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_REGION", "CLOUDSDK_ACTIVE_CONFIG_NAME", "KUBECONFIG")
_TOOLCHAINS = (
    *("ANDROID_HOME", "ASDF_DATA_DIR", "ASDF_DIR", "BUN_INSTALL", "CARGO_HOME", "CONDA_PREFIX", "DENO_DIR"),
    *("DEVELOPER_DIR", "DOTNET_ROOT", "GEM_HOME", "GEM_PATH", "GOPATH", "GOROOT", "JAVA_HOME", "LD_LIBRARY_PATH"),
    *("MISE_DATA_DIR", "NODE_PATH", "NVM_DIR", "PNPM_HOME", "PYENV_ROOT", "PYENV_VERSION", "PYTHONPATH"),
    *("RUSTUP_HOME", "UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR", "UV_TOOL_DIR", "VIRTUAL_ENV", "VOLTA_HOME"),
)
# These hold an address, and match in either case.
ADDRESSES = (
    *("ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "CONTAINER_HOST", "DOCKER_HOST"),
    *("NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"),
)
_SSH_USER = re.compile(r"\Assh://[\w.-]+@")

# Apart from the first two groups, these let a server find the user's screen, browser, containers and toolchains.
AS_THEY_ARE = frozenset((*_BASICS, *_CERTIFICATES, *_DESKTOP, *_BROWSERS, *_CONTAINERS, *_ACCOUNTS, *_TOOLCHAINS))


def is_inherited(name: str, value: str) -> bool:
    if name.upper() in ADDRESSES:
        # An address with a user or a query may hold a credential. An SSH user with no password is only a name.
        return "@" not in _SSH_USER.sub("", value) and "?" not in value
    return name in AS_THEY_ARE or name.startswith("LC_")
