//! Writes layers to both copies of the model, and recovers one copy from the other.

use std::thread;

use super::{
    damage::skip_if_damaged,
    generation::Generation,
    layer::{EncodedLayer, Layer, VerifyLevel},
    serving::{ServingFile, ServingHead, ServingModel, map_layer, spill_to_disk, write_layer},
};
use crate::{
    Error, Progress, Result,
    model::estimate_rewrite_bytes,
    store::{
        directory::{ModelFile, StoreDirectory},
        fault::fail_point,
        memory::require_memory,
    },
};

/// A sled generation, and serving files with the same model.
pub struct OpenModel {
    pub generation: Generation,
    pub serving: ServingModel,
}

impl OpenModel {
    /// Returns the model as it was before the commit `sequence`. Returns the current model if `sequence` is `None`, or
    /// if the generation has no valid layers that old.
    pub fn read_layer_before(&self, sequence: Option<i64>) -> Result<Layer> {
        let is_earlier = |layer_sequence: i64| sequence.is_some_and(|sequence| layer_sequence < sequence);
        let layer_count = self.generation.layers.iter().take_while(|layer| is_earlier(layer.sequence)).count();
        if layer_count > 0
            && let Some(patches) = skip_if_damaged(self.generation.stack_layers(1..layer_count), drop)?
        {
            return Ok(patches.iter().fold(self.serving.base.clone(), Layer::apply_patch));
        }
        Ok(self.serving.merged.clone())
    }
}

/// Changes the model files. The caller must hold the writer lock.
#[derive(Clone, Copy)]
pub struct ModelPublisher<'a> {
    directory: &'a StoreDirectory,
    progress: &'a dyn Progress,
}

impl<'a> ModelPublisher<'a> {
    pub fn new(directory: &'a StoreDirectory, progress: &'a dyn Progress) -> Self {
        Self { directory, progress }
    }

    /// Opens both copies of the model, and rebuilds one from the other if it is stale or damaged. Returns `None` if
    /// neither is usable.
    pub fn recover_model(self, verify_level: VerifyLevel) -> Result<Option<OpenModel>> {
        self.remove_orphaned_files()?;
        let report_damage = |problem: String| self.progress.notice(&format!("{problem}; rebuilding it"));
        let serving = skip_if_damaged(ServingModel::open(self.directory, verify_level), report_damage)?;
        let published_number = serving.as_ref().map(|serving| serving.head.generation);
        let Some(number) = self.directory.find_newest_generation()?.max(published_number) else { return Ok(None) };
        let file = ModelFile::Generation(number);
        if let Some(generation) = skip_if_damaged(Generation::open(self.directory, file), report_damage)? {
            let layer_count = generation.layers.len();
            let is_up_to_date = |head: &ServingHead| (head.generation, head.sled_layer_count) >= (number, layer_count);
            match serving.filter(|serving| is_up_to_date(&serving.head)) {
                Some(serving) if serving.head.sled_layer_count == layer_count => {
                    return Ok(Some(OpenModel { generation, serving }));
                }
                Some(_) => report_damage(format!("{} is missing its newest layers", file.file_name())),
                None => {
                    let serving = self.republish_from_sled(number, &generation);
                    if let Some(serving) = skip_if_damaged(serving, report_damage)? {
                        return Ok(Some(OpenModel { generation, serving }));
                    }
                }
            }
        }
        let serving = skip_if_damaged(ServingModel::open(self.directory, VerifyLevel::Everything), drop)?;
        serving.map(|serving| self.publish_and_open(&serving.merged)).transpose()
    }

    /// Publishes a complete model as a new generation, and returns the generation's number.
    pub fn publish_generation(self, layer: &Layer) -> Result<u64> {
        self.progress.phase("store", 0);
        let published_number = ServingHead::read(self.directory).map_or(0, |head| head.generation);
        let last_number = self.directory.find_newest_generation()?.unwrap_or(0).max(published_number);
        let number = self.directory.find_free_generation(last_number);
        let (encoded, sequence) = (self.encode_layer(layer)?, layer.watermark.commit.sequence);
        let file =
            self.write_both_copies(&encoded, || Generation::create(self.directory, number, &encoded, sequence))?;
        self.directory.rename_durably(ModelFile::NewGeneration(number), ModelFile::Generation(number))?;
        ServingHead { generation: number, sled_layer_count: 1, files: vec![file] }.publish_to(self.directory)?;
        Ok(number)
    }

    pub fn publish_and_open(self, layer: &Layer) -> Result<OpenModel> {
        let generation = Generation::open(self.directory, ModelFile::Generation(self.publish_generation(layer)?))?;
        Ok(OpenModel { generation, serving: ServingModel::open(self.directory, VerifyLevel::Headers)? })
    }

    /// Publishes a patch. Serving files of similar size are merged (size-tiered), so their count stays logarithmic.
    pub fn append_patch(self, OpenModel { mut generation, serving }: OpenModel, patch: &Layer) -> Result<()> {
        let (encoded_patch, mut head) = (patch.to_bytes(), serving.head);
        let (mut merged, mut merged_bytes) = (None, encoded_patch.len());
        while let [_base, .., newest] = head.files[..]
            && newest.bytes < 2 * merged_bytes
            && require_memory(estimate_rewrite_bytes(merged_bytes + newest.bytes)).is_ok()
            // A damaged file is not merged, since a new checksum would hide the damage from `check`.
            && let Ok(older_patch) = map_layer(self.directory, newest.id, VerifyLevel::Everything)
        {
            merged = Some(older_patch.apply_patch(merged.as_ref().unwrap_or(patch)));
            merged_bytes += newest.bytes;
            head.files.pop();
        }
        let encoded_merge = merged.map(|merged| self.encode_layer(&merged)).transpose()?;
        let sequence = patch.watermark.commit.sequence;
        let serving_layer = encoded_merge.as_ref().unwrap_or(&encoded_patch);
        head.files.push(self.write_both_copies(serving_layer, || generation.append_layer(&encoded_patch, sequence))?);
        head.sled_layer_count = generation.layers.len();
        head.publish_to(self.directory)
    }

    /// Encodes a layer, and spills its merged tables to disk once they approach the memory limit.
    fn encode_layer(self, layer: &Layer) -> Result<EncodedLayer> {
        const MIN_SPILL_BYTES: usize = 1 << 20;
        /// The tables so far may take 1/4 of the free memory. The rest is for those that are merged later, and for sled.
        const HEADROOM_FACTOR: u64 = 4;
        let mut total_bytes = 0;
        layer.encode_with(|values| {
            total_bytes += values.len() as u64;
            let estimated_bytes = estimate_rewrite_bytes(total_bytes) + HEADROOM_FACTOR * total_bytes;
            if values.len() < MIN_SPILL_BYTES || require_memory(estimated_bytes).is_ok() {
                Ok(values)
            } else {
                spill_to_disk(self.directory, &values)
            }
        })
    }

    /// Writes a serving file concurrently with `write_to_sled`. Both are durable on return.
    fn write_both_copies(
        self,
        serving_layer: &EncodedLayer,
        write_to_sled: impl FnOnce() -> Result<()>,
    ) -> Result<ServingFile> {
        fail_point("write a serving file")?;
        thread::scope(|scope| {
            let file_writer = scope.spawn(|| write_layer(self.directory, serving_layer));
            write_to_sled().and(file_writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn republish_from_sled(self, number: u64, generation: &Generation) -> Result<ServingModel> {
        fail_point("write a serving file")?;
        let sled_layer_count = generation.layers.len();
        let mut files = vec![write_layer(self.directory, &generation.read_layer(0)?.1.into())?];
        if let Some(patches) = generation.stack_layers(1..sled_layer_count)? {
            files.push(write_layer(self.directory, &patches.to_bytes())?);
        }
        ServingHead { generation: number, sled_layer_count, files }.publish_to(self.directory)?;
        ServingModel::open(self.directory, VerifyLevel::Headers)
    }

    /// Removes every model file that the head does not reference. Returns the serving model, if there is one.
    pub fn remove_unpublished_files(self) -> Result<Option<ServingModel>> {
        let serving = match ServingModel::open(self.directory, VerifyLevel::Headers) {
            Err(Error::NoModel(_)) => None,
            serving => Some(serving?),
        };
        let is_published = |file| serving.as_ref().is_some_and(|serving| serving.head.references_file(file));
        self.directory.remove_model_files(|file| !is_published(file))?;
        Ok(serving)
    }

    /// Removes the files of a failed write. Keeps every file from which a model could be recovered.
    pub fn remove_orphaned_files(self) -> Result<()> {
        let serving = ServingModel::open(self.directory, VerifyLevel::Headers);
        self.directory.remove_model_files(|file| match (file, &serving) {
            (ModelFile::NewGeneration(_) | ModelFile::NewHead, _) => true,
            (ModelFile::Layer(_), Ok(serving)) => !serving.head.references_file(file),
            (ModelFile::Layer(_), Err(error)) => matches!(error, Error::NoModel(_)),
            (ModelFile::Generation(_) | ModelFile::Head, _) => false,
        })
    }
}
