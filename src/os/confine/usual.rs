//! What every sandbox has: the system, the toolchains on its PATH, and variables that tell no secret.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

const VARIABLES: &str = "PATH LANG LANGUAGE LC_* TZ TERM NO_COLOR CI USER LOGNAME SHELL VIRTUAL_ENV CONDA_PREFIX \
    PYTHONPATH PYENV_ROOT PYENV_VERSION JAVA_HOME GOROOT RUSTUP_HOME RUSTUP_TOOLCHAIN LD_LIBRARY_PATH";
const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";
/// Each names a file or a folder.
const AUTHORITIES: &str = "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS";

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /sys/devices/system/cpu /sys/fs/cgroup";
/// The rest of `/etc` holds services' passwords, and registries' too.
const IN_ETC: &str = "alternatives ld.so.cache ld.so.conf ld.so.conf.d passwd group nsswitch.conf hosts host.conf \
    resolv.conf localtime timezone os-release debian_version mime.types protocols services fonts terminfo perl \
    ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/ca-trust ca-certificates crypto-policies \
    java java-11-openjdk java-17-openjdk java-21-openjdk java-25-openjdk maven/m2.conf maven/logging";
/// What lies beside a toolchain's `bin`. The whole of its folder could hold a token, as `~/.cargo` does.
const BESIDE_BIN: &str = "bin lib lib64 libexec include pyvenv.cfg conda-meta versions version plugins pyenv.d rbenv.d \
    installs toolchains registry pkg go.env release jmods Cellar opt share/terminfo share/zoneinfo ssl/cacert.pem";
/// Where toolchains keep what is not on PATH.
const IN_HOME: &str = ".rustup .cargo/git/db .cargo/git/checkouts go/pkg/mod .m2/repository .tool-versions \
    .local/share/uv/python .local/share/uv/tools .local/share/pipx/venvs .local/share/mise/installs \
    .cache/node/corepack .cache/ms-playwright";
/// These are often links into another toolchain, as in a virtual environment.
const INTERPRETERS: [&str; 3] = ["python", "python3", "node"];
const MOST_LINKS: usize = 8;

pub fn variables(more: &[String], has_network: bool) -> BTreeMap<OsString, OsString> {
    let mut patterns: Vec<_> = VARIABLES.split(' ').chain(more.iter().map(String::as_str)).collect();
    if has_network {
        patterns.extend(PROXIES.split(' ').chain(AUTHORITIES.split(' ')));
    }
    let is_listed = |name: &str| {
        patterns
            .iter()
            .any(|pattern| pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start)))
    };
    std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_listed)).collect()
}

/// Those that exist, with none that lies in another.
pub fn paths(variables: &BTreeMap<OsString, OsString>, program: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let variable = |name: &str| variables.get(OsStr::new(name));
    let mut found: BTreeSet<_> = SYSTEM.split(' ').map(PathBuf::from).collect();
    found.extend(IN_ETC.split(' ').map(|name| Path::new("/etc").join(name)));
    found.extend(home.iter().flat_map(|home| IN_HOME.split(' ').map(|name| home.join(name))));
    found.extend(
        AUTHORITIES.split(' ').chain(["RUSTUP_HOME", "GOROOT", "JAVA_HOME"]).filter_map(variable).map(PathBuf::from),
    );

    let mut bins: BTreeSet<_> = variable("PATH").into_iter().flat_map(std::env::split_paths).collect();
    let mut programs: Vec<_> = bins.iter().flat_map(|bin| INTERPRETERS.map(|name| bin.join(name))).collect();
    programs.push(program.to_owned());
    for program in programs {
        let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let real = program.canonicalize().ok();
        let chain = std::iter::successors(Some(program), follow).take(MOST_LINKS).chain(real);
        bins.extend(chain.filter_map(|step| Some(step.parent()?.to_owned())));
    }
    let holds_home = |folder: &Path| home.is_some_and(|home| home.starts_with(folder));
    for bin in bins.into_iter().filter(|bin| bin.is_absolute() && !holds_home(bin)) {
        let is_of_a_toolchain = ["bin", "shims", "condabin"].iter().any(|name| bin.ends_with(name));
        if let Some(top) = bin.parent().filter(|top| is_of_a_toolchain && !holds_home(top)) {
            found.extend(BESIDE_BIN.split(' ').map(|name| top.join(name)));
        }
        found.insert(bin);
    }

    let mut outermost: Vec<PathBuf> = Vec::new();
    for path in found {
        let is_plain = path.is_absolute() && !path.iter().any(|part| part == "..");
        if is_plain && !outermost.last().is_some_and(|outer| path.starts_with(outer)) && path.exists() {
            outermost.push(path);
        }
    }
    outermost
}
