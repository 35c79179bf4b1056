# Lets Tabyard make the user namespaces that confine its browsers, where AppArmor restricts them, as on Ubuntu 24.04.
# It restricts nothing itself. Copy it to /etc/apparmor.d/tabyard on each host; docs/deployment.md has the steps.
abi <abi/4.0>,

profile tabyard "/opt/tabyard/bin/tabyard" flags=(unconfined) {
  userns,
}
