// Sends numbered envelopes and a closing heartbeat, so that their window is PROVEN.
// Arguments: BROKER TOPIC MONITOR SCHEMAS_FOLDER

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageEncoder;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteBufferSerializer;
import org.apache.kafka.common.serialization.StringSerializer;

public class Send {
  public static void main(String[] args) throws Exception {
    String topic = args[1], monitor = args[2], producerId = UUID.randomUUID().toString();
    Schema envelope = new Schema.Parser().parse(new File(args[3], "envelope.avsc"));
    Schema heartbeat = new Schema.Parser().parse(new File(args[3], "heartbeat.avsc"));
    Schema output = envelope.getField("output").schema().getTypes().get(1);
    var answer = new GenericData.EnumSymbol(output.getField("outcome").schema(), "ANSWER");
    Map<String, Object> options = Map.of("bootstrap.servers", args[0]);

    try (var kafka = new KafkaProducer<>(options, new StringSerializer(), new ByteBufferSerializer())) {
      var random = new Random(1);
      long count = 0, earliest = now();
      for (; count < 100; count++) {
        var record = new GenericRecordBuilder(envelope)
            .set("id", producerId + "-" + count)
            .set("monitor", monitor)
            .set("event_time", now())
            .set("producer_id", producerId)
            .set("sequence", count)
            .set("numeric", Map.of("amount", random.nextGaussian()))
            .set("categorical", Map.of("region", random.nextBoolean() ? "eu" : "us"))
            .set("output", new GenericRecordBuilder(output).set("outcome", answer).set("label", "approve").build());
        kafka.send(new ProducerRecord<>(topic, monitor, encode(record.build())));
      }
      // A server sends one of these each second, with "closing" only in the last.
      var beat = new GenericRecordBuilder(heartbeat)
          .set("monitor", monitor)
          .set("producer_id", producerId)
          .set("time", now())
          .set("count", count)
          .set("since", 0L)
          .set("earliest", earliest)
          .set("latest", now())
          .set("closing", true);
      kafka.send(new ProducerRecord<>(topic, monitor, encode(beat.build()))).get();
    }
  }

  static long now() {
    return System.currentTimeMillis() * 1000;
  }

  static ByteBuffer encode(GenericRecord record) throws IOException {
    return new BinaryMessageEncoder<GenericRecord>(GenericData.get(), record.getSchema()).encode(record);
  }
}
