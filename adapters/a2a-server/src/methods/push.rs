use a2a_core::{Dialect, PushConfig, v03};
use arbora_kernel::{Code, Error, Json, Object};

use super::Exchange;
use crate::shapes;

impl Exchange<'_> {
    /// The names of the params that hold the task's id and the config's.
    fn push_names(&self) -> (&'static str, &'static str) {
        match self.dialect {
            Dialect::V1 => ("taskId", "id"),
            Dialect::V03 => ("id", "pushNotificationConfigId"),
        }
    }

    pub async fn set_push(&self) -> Result<Json, Error> {
        let (params, task_id) = (&self.params, self.params.id("taskId")?);
        let config = match self.dialect {
            Dialect::V1 => PushConfig {
                id: params.text("id")?.unwrap_or_default(),
                task_id,
                url: params.id("url")?,
                token: params.text("token")?.unwrap_or_default(),
                authentication: params.optional("authentication")?,
            },
            Dialect::V03 => {
                PushConfig { task_id, ..params.required::<v03::WirePush>("pushNotificationConfig")?.into() }
            }
        };
        Ok(shapes::push_config(self.dialect, &self.desk.set_push(config, self.dialect).await?))
    }

    /// Version 0.3 may name only the task. That means the config that was set with no id, or else any.
    pub async fn get_push(&self) -> Result<Json, Error> {
        let (task, config) = self.push_names();
        let task_id = self.params.id(task)?;
        let id = match self.dialect {
            Dialect::V1 => Some(self.params.id(config)?),
            Dialect::V03 => self.params.text(config)?,
        };
        let configs = self.desk.list_push(&task_id).await?;
        let named = configs.iter().find(|config| config.id == *id.as_ref().unwrap_or(&task_id));
        let config = named.or(configs.first().filter(|_| id.is_none()));
        let config = config.ok_or_else(|| Error::new(Code::NotFound, "the task has no such push config"))?;
        Ok(shapes::push_config(self.dialect, config))
    }

    /// A page's token is the id of its first config.
    pub async fn list_push(&self) -> Result<Json, Error> {
        let size = self.params.count("pageSize")?.filter(|size| *size > 0).unwrap_or(usize::MAX);
        let from = self.params.text("pageToken")?.unwrap_or_default();
        let mut configs = self.desk.list_push(&self.params.id(self.push_names().0)?).await?;
        configs.retain(|config| config.id >= from);
        configs.sort_by(|left, right| left.id.cmp(&right.id));
        let page = configs.iter().take(size).map(|config| shapes::push_config(self.dialect, config));
        let page = Json::array(&page.collect::<Vec<_>>());
        let next = Json::of(configs.get(size).map_or("", |config| &config.id));
        Ok(match self.dialect {
            Dialect::V1 => Object::new().with("configs", page).with("nextPageToken", next).to_json(),
            Dialect::V03 => page,
        })
    }

    pub async fn delete_push(&self) -> Result<Json, Error> {
        let (task, config) = self.push_names();
        self.desk.delete_push(&self.params.id(task)?, &self.params.id(config)?).await?;
        Ok(match self.dialect {
            Dialect::V1 => Json::EMPTY,
            Dialect::V03 => Json::NULL,
        })
    }
}
