//! Encodes a small, uncompressed ZIP archive, as in sections 4.3.7, 4.3.12 and 4.3.16 of PKWARE's APPNOTE.

const VERSION: u16 = 20;
/// 1980-01-01, the earliest MS-DOS date.
const DATE: u16 = 0x21;

/// `members` are pairs of a path and its content, less than 4 GiB in all.
pub fn encode_archive(members: &[(&str, &str)]) -> Vec<u8> {
    let (mut archive, mut directory) = (Vec::new(), Vec::new());
    for (path, content) in members {
        let size = content.len() as u32;
        // The fields that both headers have, from "version needed" to "extra field length".
        let fields = [
            [VERSION, 0, 0, 0, DATE].map(u16::to_le_bytes).as_flattened(),
            [crc32fast::hash(content.as_bytes()), size, size].map(u32::to_le_bytes).as_flattened(),
            [path.len() as u16, 0].map(u16::to_le_bytes).as_flattened(),
        ]
        .concat();
        let (version, offset) = (VERSION.to_le_bytes(), (archive.len() as u32).to_le_bytes());
        directory.extend([b"PK\x01\x02", &version[..], &fields, &[0; 10], &offset, path.as_bytes()].concat());
        archive.extend([b"PK\x03\x04", &fields[..], path.as_bytes(), content.as_bytes()].concat());
    }
    let counts = [0, 0, members.len() as u16, members.len() as u16].map(u16::to_le_bytes);
    let extent = [directory.len() as u32, archive.len() as u32].map(u32::to_le_bytes);
    [&archive[..], &directory, b"PK\x05\x06", counts.as_flattened(), extent.as_flattened(), &[0; 2]].concat()
}
