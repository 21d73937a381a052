"""MIT Kerberos's key distribution centre, on loopback."""

import os
import subprocess
from pathlib import Path

from devkit.processes import Server, free_port, is_listening
from devkit.programs import environment

REALM = "MILLRACE.TEST"


class Kdc:
    """`configuration` is the krb5.conf of its clients, under which they look up no name."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.configuration, port = folder, folder / "krb5.conf", free_port()
        self.configuration.write_text(f"""\
[libdefaults]
  default_realm = {REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  udp_preference_limit = 1
[realms]
  {REALM} = {{
    kdc = 127.0.0.1:{port}
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
  }}
[logging]
  kdc = STDERR
""")
        self.env = os.environ | dict.fromkeys(["KRB5_CONFIG", "KRB5_KDC_PROFILE"], str(self.configuration))
        self._run("sbin/kdb5_util", "create", "-s", "-P", "master-password")
        self.server = Server([environment("kerberos") / "sbin/krb5kdc", "-n"], folder / "kdc.log", self.env)
        self.server.wait_until("the KDC to listen", lambda: is_listening(port))

    def add_principal(self, name: str, ticket_life: str = "1h") -> Path:
        """Returns its keytab."""
        keytab = self.folder / f"{name.replace('/', '-')}.keytab"
        self._run("sbin/kadmin.local", "add_principal", "-randkey", "+requires_preauth", "-maxlife", ticket_life, name)
        self._run("sbin/kadmin.local", "ktadd", "-k", str(keytab), name)
        return keytab

    def kinit(self, name: str, keytab: Path, cache: Path) -> None:
        self._run("bin/kinit", "-k", "-t", str(keytab), "-c", str(cache), name)

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [environment("kerberos") / program, *arguments], env=self.env, check=True, stdout=subprocess.PIPE
        )
