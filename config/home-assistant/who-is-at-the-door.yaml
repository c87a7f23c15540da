blueprint:
  name: Who is at the door (fisherd)
  description: >-
    Sends a phone a notification, with the picture, when fisherd sees a stranger or one of the people
    that you choose. Make one automation for each camera and phone.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    sighting:
      name: Sighting
      description: The camera's sighting entity.
      selector:
        entity:
          filter: {integration: mqtt, domain: event}
    picture:
      name: Picture
      description: The same camera's picture entity.
      selector:
        entity:
          filter: {integration: mqtt, domain: image}
    phone:
      name: Phone
      selector:
        device:
          filter: {integration: mobile_app}
    strangers:
      name: Strangers
      default: true
      selector:
        boolean:
    people:
      name: People
      description: Their "just seen" sensors. The choice survives a rename in fisherd.
      default: []
      selector:
        entity:
          multiple: true
          filter: {integration: mqtt, domain: binary_sensor}
    advanced:
      name: Advanced
      collapsed: true
      input:
        max_age:
          name: Oldest sighting
          description: One that arrives later than this is not sent.
          default: 15
          selector:
            number: {min: 5, max: 600, unit_of_measurement: s, mode: box}
        media_folder:
          name: Media folder
          description: >-
            Home Assistant's local media folder, where the last 20 pictures are kept for the phone
            to fetch.
          default: /media
          selector:
            text:

mode: parallel
max: 50

variables:
  picture: !input picture
  strangers: !input strangers
  people: !input people
  max_age: !input max_age
  media_folder: !input media_folder
  files: 20
  stem: "fisherd/{{ this.entity_id.split('.')[1] }}"

triggers:
  # An entity that comes back from `unavailable` shows its last event again.
  - id: sighting
    trigger: state
    entity_id: !input sighting
    not_from: unavailable
    not_to: [unavailable, unknown]
  - id: erased
    trigger: state
    entity_id: !input picture
    attribute: erased
    to: true

actions:
  - alias: When fisherd erases its picture, overwrite the copies with the blank one
    if:
      - condition: trigger
        id: erased
    then:
      - repeat:
          count: "{{ files }}"
          sequence:
            - action: image.snapshot
              target:
                entity_id: !input picture
              data:
                filename: "{{ media_folder }}/{{ stem }}-{{ repeat.index - 1 }}.jpg"
      - stop: The copies are erased.

  - variables:
      age: "{{ as_timestamp(now()) - as_timestamp(trigger.to_state.attributes.get('captured_at'), 0) }}"
      number: "{{ trigger.to_state.attributes.get('picture') }}"
      file: "{{ stem }}-{{ (number or 0) % files }}.jpg"

  - alias: A new sighting, of a stranger or a chosen person
    condition: template
    value_template: >-
      {% set seen = trigger.to_state.attributes %}
      {{ trigger.from_state is not none and (
           (strangers and seen.event_type == 'stranger')
           or (seen.get('person') is not none
               and people | select('is_state_attr', 'person', seen.person) | list != [])
      ) }}

  - alias: A broker that stalled delivers late
    if: "{{ age > max_age }}"
    then:
      - action: persistent_notification.create
        data:
          notification_id: fisherd_late
          title: fisherd
          message: >-
            A sighting at {{ trigger.to_state.attributes.source }} arrived {{ age | round }} s late,
            so no phone was told. If this goes on, check the MQTT broker and both machines' clocks.
      - stop: The sighting is too old.

  # The phone fetches the picture later, when the entity may show the next visitor.
  - alias: Copy the picture
    if: "{{ number is not none }}"
    then:
      - action: image.snapshot
        continue_on_error: true
        target:
          entity_id: !input picture
        data:
          filename: "{{ media_folder }}/{{ file }}"

  - variables:
      message: >-
        {% set seen = trigger.to_state.attributes %}
        {{ seen.name or 'A stranger' }} is at the {{ seen.source | regex_replace('[-_]+', ' ') }}.

  - if: >-
      {{ number is not none and is_state_attr(picture, 'picture', number)
         and state_attr(picture, 'source') == trigger.to_state.attributes.source }}
    then:
      - domain: mobile_app
        type: notify
        device_id: !input phone
        message: "{{ message }}"
        data:
          # The number keeps a cache from answering with this file's earlier picture.
          image: "/media/local/{{ file }}?picture={{ number }}"
          # Or an idle Android phone waits until its screen is turned on.
          priority: high
          ttl: 0
    else:
      - domain: mobile_app
        type: notify
        device_id: !input phone
        message: "{{ message }}"
        data:
          priority: high
          ttl: 0
