//! What the clouds' own tools print about their hosts. Only [`oci::Ssh`] contacts anything.

pub(crate) mod aws;
pub(crate) mod google;
pub(crate) mod kubernetes;
pub mod oci;
