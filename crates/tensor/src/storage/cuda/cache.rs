//! Compiled kernels in the cache folder. No job needs them there, so nothing in here fails.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use twox_hash::XxHash3_128;

use crate::base::Result;

/// The code that `compile` gives. `key` has all that it depends on.
///
/// A file is the hash of the code, and then the code. The driver would not survive a damaged one.
pub(super) fn kept(
    folder: Option<&Path>,
    key: &str,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(folder) = folder else { return compile() };
    let path = folder.join(format!("kernels-v1-{:032x}.bin", XxHash3_128::oneshot(key.as_bytes())));
    let hash = |code: &[u8]| XxHash3_128::oneshot(code).to_le_bytes();
    if let Some((stored, code)) = fs::read(&path).unwrap_or_default().split_first_chunk()
        && *stored == hash(code)
    {
        return Ok(code.into());
    }
    let code = compile()?;
    let store = || {
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&[&hash(&code)[..], &code].concat())?;
        io::Result::Ok(file.persist(path)?)
    };
    _ = store();
    Ok(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_compiled_once_for_each_key_and_again_if_its_file_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("cache");
        let code = |key, compiled: u8| kept(Some(&cache), key, || Ok(vec![compiled; 40])).unwrap();
        assert_eq!([code("a", 1), code("a", 2)], [[1; 40]; 2]);

        let file = fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&file).unwrap();
        for (damaged, compiled) in
            [&whole[..50], &[], &[&whole[..55], &[9]].concat()].iter().zip(3..)
        {
            fs::write(&file, damaged).unwrap();
            assert_eq!([code("a", compiled), code("a", 0)], [[compiled; 40]; 2]);
        }
        assert_eq!(code("b", 7), [7; 40]);
        // A file stands where the folder would be.
        assert_eq!(kept(Some(&file), "a", || Ok(vec![8])).unwrap(), [8]);
    }
}
