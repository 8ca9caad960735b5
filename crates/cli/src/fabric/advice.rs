//! Which source of a topology suits this site, judged by this node alone. It contacts nothing.

use std::fs;
use std::path::Path;

use topo_order_formats::topology::xnames;

/// How to write the topology, for a message. `root` is where the node's /sys and /etc are.
pub(crate) fn advice(root: &Path) -> String {
    let read = |path: &Path| fs::read_to_string(root.join(path)).unwrap_or_default().trim().to_owned();
    let dmi = |name: &str| read(&Path::new("sys/class/dmi/id").join(name));
    let entries =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    // AWS's EFA and RoCE cards are listed there too, with another link layer.
    let has_infiniband = || {
        let mut ports =
            entries(&root.join("sys/class/infiniband")).flat_map(|card| entries(&card.join("ports")));
        ports.any(|port| {
            fs::read_to_string(port.join("link_layer")).is_ok_and(|layer| layer.trim() == "InfiniBand")
        })
    };
    let has_xname = |path: &str| xnames::parse_location(&read(Path::new(path))).is_some();

    let (site, command) = if root.join("var/run/secrets/kubernetes.io").exists() {
        ("on Kubernetes", "kubectl get nodes -o json | topo-order fabric --from -")
    } else if dmi("sys_vendor") == "Amazon EC2" {
        ("on AWS", "aws ec2 describe-instance-topology --output json | topo-order fabric --from -")
    } else if dmi("sys_vendor") == "Google" {
        ("on Google Cloud", "gcloud compute instances list --format=json | topo-order fabric --from -")
    } else if dmi("chassis_asset_tag") == "OracleCloud.com" {
        ("on Oracle Cloud", "topo-order fabric --from oci")
    } else if has_infiniband() {
        ("with InfiniBand", "topo-order fabric")
    } else if has_xname("etc/cray/xname") {
        ("on an HPE Cray", "pdsh -w NODES cat /etc/cray/xname | topo-order fabric --from -")
    } else if has_xname("proc/sys/kernel/hostname") {
        ("on an HPE Cray", "sinfo -ho %N | topo-order fabric --from -")
    } else if which::which("lldpctl").is_ok() || root.join("usr/sbin/lldpctl").exists() {
        ("with lldpd", "pdsh -w NODES lldpctl -f json | topo-order fabric --from -")
    } else {
        ("from a table of host, switch and parent", "topo-order fabric --from TABLE")
    };
    format!("{site}, `{command}` writes a topology")
}
